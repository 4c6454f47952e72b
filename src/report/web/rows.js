// The rows of a flame graph, in the SVG and in the HTML report. A box has a `depth`, and a `start`
// and `share` as parts of the graph's width.
/* exported hiddenRowsText, ignoreSecondClicks, keepInPlace, neighbour, rowsWorthShowing */
'use strict';

// How many rows may follow the last that is this full.
const ROWS_PAST = [ {share : 0.25, rows : 20}, {share : 0.02, rows : 4} ];
const FEWEST_ROWS_TO_HIDE = 4;

// One rare, deep stack would otherwise push all the others off the screen.
function rowsWorthShowing(boxes)
{
    const filled = [];
    for (const {depth, share} of boxes)
        filled[depth] = (filled[depth] || 0) + share;
    const worth = Math.min(
        ...ROWS_PAST.map(({share, rows}) => filled.filter(sum => sum >= share).length + rows));
    const all = filled.length;
    return {all, worth : all - worth >= FEWEST_ROWS_TO_HIDE ? worth : all};
}

function hiddenRowsText({all, worth}, areShown)
{
    return `${areShown ? 'Hide' : 'Show'} ${(all - worth).toLocaleString('en')} deeper rows`;
}

// The box to which an arrow key leads, or `from` itself if there is none.
function neighbour(boxes, from, key, isInverted)
{
    const row = step => boxes.filter(box => box.depth === from.depth + step);
    const holds = (outer, inner) =>
        Math.abs(inner.start + inner.share / 2 - outer.start - outer.share / 2) < outer.share / 2;
    if (key === (isInverted ? 'ArrowUp' : 'ArrowDown'))
        return row(-1).find(box => holds(box, from)) || from;
    if (key === 'ArrowUp' || key === 'ArrowDown')
        return row(1).filter(box => holds(from, box)).sort((a, b) => b.share - a.share)[0] || from;
    const sorted = row(0).sort((a, b) => a.start - b.start);
    return sorted[sorted.indexOf(from) + (key === 'ArrowLeft' ? -1 : 1)] || from;
}

// Make a change, and scroll so that the element which `find` gives stays where it is on the screen.
function keepInPlace(find, change)
{
    const top = () => find() ? find().getBoundingClientRect().top : NaN;
    const before = top();
    change();
    window.scrollBy(0, top() - before || 0);
}

// The first click of a double click zooms, and the second would hit whatever has moved there.
function ignoreSecondClicks(graph)
{
    let beganInGraph = false;
    const filter = event => {
        if (event.detail <= 1) {
            beganInGraph = graph.contains(event.target);
        } else if (beganInGraph) {
            event.stopPropagation();
            event.preventDefault();
        }
    };
    window.addEventListener('mousedown', filter, true);
    window.addEventListener('click', filter, true);
}
