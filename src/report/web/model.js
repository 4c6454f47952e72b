// The profile inside the HTML report, and the questions that the page asks of it.
/* exported CallNode, amountText, element, functionTotals, percentText, profile, sum */
'use strict';

const profile = JSON.parse(document.getElementById('profile').textContent);

// Each stack is stored as what it adds to the frames that it shares with the one before.
profile.stacks.reduce((previous, [ thread, weights, shared, added ], index) => {
    const frames = previous.slice(0, shared).concat(added);
    profile.stacks[index] = {thread, weights, frames};
    return frames;
}, []);

function sum(items, valueOf)
{
    return items.reduce((total, item) => total + valueOf(item), 0);
}

function amountText(amount, unit)
{
    if (unit === 'samples')
        return `${amount.toLocaleString('en')} sample${amount === 1 ? '' : 's'}`;
    const [step, names] = unit === 'bytes' ? [ 1024, [ 'B', 'KiB', 'MiB', 'GiB', 'TiB' ] ]
                                           : [ 1000, [ 'ns', 'us', 'ms', 's' ] ];
    let power = 0;
    for (; amount >= step && power < names.length - 1; power++)
        amount /= step;
    return amount ? `${amount.toFixed(power && amount < 100 ? 1 : 0)} ${names[power]}` : '0';
}

function percentText(part, whole)
{
    return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

// Text is only ever set as text, so no name can become markup.
function element(tag, className, ...children)
{
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}

// A box of the flame graph. Its children are worked out only when it is wide enough to show
// them, which keeps a large profile quick.
class CallNode
{
    constructor(label, parent, paths = [])
    {
        this.label = label;
        this.parent = parent;
        this.depth = parent ? parent.depth + 1 : 0;
        this.paths = paths;
        this.weight = sum(paths, path => path.weight);
    }

    get children()
    {
        if (!this.known)
            this.known = this.split();
        return this.known;
    }

    split()
    {
        const byLabel = new Map();
        for (const path of this.paths.filter(path => path.frames.length > this.depth)) {
            const label = path.frames[this.depth];
            if (!byLabel.has(label))
                byLabel.set(label, []);
            byLabel.get(label).push(path);
        }
        const name = node => profile.labels[node.label].name;
        return Array.from(byLabel, ([ label, paths ]) => new CallNode(label, this, paths))
            .sort((a, b) => name(a) < name(b) ? -1 : 1);
    }
}

function functionTotals(stacks, measure)
{
    const rows = profile.labels.map(
        ({name, module}, label) => ({label, name, module : module || '', self : 0, total : 0}));
    for (const stack of stacks) {
        const weight = stack.weights[measure];
        rows[stack.frames[stack.frames.length - 1]].self += weight;
        for (const label of stack.frames) {
            if (rows[label].countedIn !== stack)
                rows[label].total += weight;
            rows[label].countedIn = stack;
        }
    }
    return rows.filter(row => row.total > 0);
}
