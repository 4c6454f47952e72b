// The table of functions in the HTML report.
/* global amountText, button, byId, element, moduleAt, moduleNames, percentText, profile */
/* exported FunctionTable */
'use strict';

const FUNCTION_ROWS = 30;

function functionTotals({stacks, weights})
{
    const rows = profile.labels.map(
        ({name}, label) => ({label, name, self : 0, total : 0, countedIn : null, modules : []}));
    for (const stack of stacks) {
        const {frames} = stack;
        const weight = weights[stack.index];
        rows[frames[frames.length - 1]].self += weight;
        for (let position = 0; position < frames.length; position++) {
            const row = rows[frames[position]];
            const module = moduleAt(stack, position);
            if (row.countedIn !== stack)
                row.total += weight;
            row.countedIn = stack;
            if (!row.modules.includes(module))
                row.modules.push(module);
        }
    }
    return rows.filter(row => row.total > 0).map(row => Object.assign(row, {
        module : moduleNames(row.modules)
    }));
}

class FunctionTable
{
    // `actions` has showCallers(label) and sortBy(order). An order is a column's key, behind a
    // minus sign if it descends.
    constructor(actions)
    {
        Object.assign(this, {actions, count : FUNCTION_ROWS, table : byId('functions')});
        for (const heading of this.table.tHead.rows[0].cells) {
            const {key} = heading.dataset;
            const [first, second] =
                heading.classList.contains('number') ? [ `-${key}`, key ] : [ key, `-${key}` ];
            heading.addEventListener('click',
                                     () => actions.sortBy(this.order === first ? second : first));
        }
        byId('more').addEventListener('click', () => {
            this.count += 10 * FUNCTION_ROWS;
            this.draw();
        });
    }

    // `matches` goes by label, and is null without a search.
    show(weighed, matches, order)
    {
        if (weighed !== this.weighed)
            this.totals = functionTotals(weighed);
        Object.assign(this, {weighed, matches, order});
        this.draw();
    }

    makeRow(row)
    {
        const {measure, total} = this.weighed;
        const figure = weight =>
            element('td', 'number', element('span', 'dim', amountText(weight, measure.unit)),
                    element('span', 'share', percentText(weight, total)));
        const name = button('', row.name, () => this.actions.showCallers(row.label));
        return element('tr', '', figure(row.self), figure(row.total), element('td', '', name),
                       element('td', 'dim', row.module));
    }

    draw()
    {
        const key = this.order.replace('-', '');
        const sign = key === this.order ? 1 : -1;
        const rows = this.totals.filter(row => !this.matches || this.matches[row.label]);
        rows.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * sign || b.total - a.total);
        const body = document.createElement('tbody');
        rows.slice(0, this.count).forEach(row => body.append(this.makeRow(row)));
        this.table.tBodies[0].replaceWith(body);
        for (const heading of this.table.tHead.rows[0].cells) {
            const order = sign < 0 ? 'descending' : 'ascending';
            heading.setAttribute('aria-sort', heading.dataset.key === key ? order : 'none');
        }
        byId('more').hidden = rows.length <= this.count;
        byId('more').textContent = `Show more of ${rows.length.toLocaleString('en')}`;
    }
}
