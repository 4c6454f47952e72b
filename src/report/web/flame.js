// Hover, zoom, search and keys for the SVG flame graph, which this fits to the window.
/* global fitText, hiddenRowsText, ignoreSecondClicks, keepInPlace, neighbour, rowsWorthShowing,
   searchGraph, wrapText */
'use strict';

const EPSILON = 1e-8;
const LINE_HEIGHT = 18;
const FOOTER_HEIGHT = 26;
const HINT = 'A click or Enter zooms, arrows move, Escape resets.';
const svg = document.documentElement;
const byId = id => document.getElementById(id);
const margin = Number(svg.dataset.margin);
const characterWidth = Number(svg.dataset.character);
const rowHeight = Number(svg.dataset.row);
const isInverted = svg.dataset.inverted === '1';
const title = byId('title').textContent;
const subtitle = byId('subtitle').textContent;

const boxes = new Map(Array.from(byId('frames').children, group => {
    const [title, rect, text] = group.children;
    const [depth, start, share] = group.dataset.box.split(' ').map(Number);
    const cut = title.textContent.lastIndexOf(' (');
    const [name, figures] = [ title.textContent.slice(0, cut), title.textContent.slice(cut) ];
    return [ group, {group, rect, text, depth, start, share, name, figures} ];
}));
const root = boxes.get(byId('frames').lastElementChild);
const state = {
    zoomed : root,
    focused : root,
    showsAllRows : false,
    query : '',
    result : '',
    shown : [], // the boxes that can be seen, with their places at this zoom
};

const innerWidthOfGraph = () => svg.getBoundingClientRect().width - 2 * margin;

function fitName(name, width)
{
    const room = Math.floor((width - 6) / characterWidth);
    if (name.length <= room)
        return name;
    return room < 3 ? '' : name.slice(0, room - 2) + '..';
}

function placeBoxes(zoomed)
{
    const places = [];
    for (const box of boxes.values()) {
        const from = Math.max(box.start, zoomed.start);
        const to = Math.min(box.start + box.share, zoomed.start + zoomed.share);
        const [start, share] = [ (from - zoomed.start) / zoomed.share, (to - from) / zoomed.share ];
        if (to - from >= EPSILON)
            places.push({box, depth : box.depth, start, share});
    }
    return places;
}

function drawBoxes()
{
    const whole = innerWidthOfGraph();
    const shown = new Set(state.shown.map(place => place.box));
    for (const box of boxes.values())
        box.group.classList.toggle('hidden', !shown.has(box));
    for (const {box, start, share} of state.shown) {
        const [x, width] = [ margin + start * whole, share * whole ];
        box.group.classList.toggle('ancestor', box.depth < state.zoomed.depth);
        box.rect.setAttribute('x', x);
        box.rect.setAttribute('width', width > 3 ? width - 0.5 : width);
        box.text.setAttribute('x', x + 3);
        box.text.textContent = fitName(box.name, width);
    }
}

// Returns where the header ends.
function drawHeader()
{
    const width = innerWidthOfGraph();
    fitText(byId('title'), width - byId('search').getComputedTextLength() - margin, title);
    let y = Number(byId('subtitle').getAttribute('y')) +
            LINE_HEIGHT * wrapText(byId('subtitle'), width, subtitle, LINE_HEIGHT);
    byId('matched').setAttribute('y', y);
    fitText(byId('matched'), width, state.query, state.query && `: ${state.result}`);
    if (state.query)
        y += LINE_HEIGHT;
    return y - LINE_HEIGHT / 3;
}

// It stays in the window while a tall graph scrolls.
function placeFooter()
{
    const end = Math.min(Number(svg.getAttribute('height')), window.scrollY + window.innerHeight);
    byId('footer').setAttribute('transform', `translate(0 ${end - FOOTER_HEIGHT})`);
}

// With a line for the control that shows the deeper rows.
function rowsHeight({all, worth}, count)
{
    return count * rowHeight + (worth < all ? LINE_HEIGHT : 0);
}

function draw()
{
    const places = placeBoxes(state.zoomed);
    const rows = rowsWorthShowing(places);
    const count = state.showsAllRows ? rows.all : rows.worth;
    state.shown = places.filter(place => place.depth < count);
    drawBoxes();

    const top = drawHeader();
    const height = Math.max(rowsHeight(rows, count), rowsHeight(unzoomedRows, unzoomedRows.worth));
    const rootY = isInverted ? top : top + height - rowHeight;
    byId('frames').setAttribute('transform', `translate(0 ${rootY - root.rect.getAttribute('y')})`);
    byId('deeper').classList.toggle('hidden', rows.worth === rows.all);
    byId('deeper').textContent = hiddenRowsText(rows, state.showsAllRows);
    byId('deeper').setAttribute('y', top + (isInverted ? height : LINE_HEIGHT) - 5);
    svg.setAttribute('height', top + height + margin + FOOTER_HEIGHT);
    placeFooter();
}

function describe(box)
{
    fitText(byId('details'), innerWidthOfGraph(), box ? box.name : HINT, box ? box.figures : '');
}

// Tab stops at one box only, and the arrows lead on from there.
function focusBox(box, preventScroll = false)
{
    const before = state.focused;
    state.focused = box;
    box.group.setAttribute('tabindex', 0);
    box.group.setAttribute('role', 'button');
    box.group.focus({preventScroll});
    if (before !== box)
        before.group.removeAttribute('tabindex');
}

function zoom(box)
{
    state.zoomed = box;
    keepInPlace(() => root.rect, draw);
    focusBox(box, true);
}

function search(text)
{
    const all = Array.from(boxes.values()).filter(box => box !== root);
    const {drawn, result} = text ? searchGraph(text, all) : {drawn : [], result : ''};
    Object.assign(state, {query : text, result});
    all.forEach(box => box.group.classList.remove('match'));
    drawn.forEach(box => box.group.classList.add('match'));
    draw();
}

function askForSearch()
{
    const text = window.prompt('Search for text or a regular expression', state.query);
    if (text !== null)
        search(text);
}

function toggleDeeperRows()
{
    state.showsAllRows = !state.showsAllRows;
    keepInPlace(() => root.rect, draw);
    if (state.focused.group.classList.contains('hidden'))
        focusBox(state.zoomed, true);
}

function activate(target)
{
    if (target.id === 'search')
        askForSearch();
    else if (target.id === 'deeper')
        toggleDeeperRows();
    else if (boxAt(target))
        zoom(boxAt(target));
}

function press(event)
{
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    const place = state.shown.find(({box}) => box === boxAt(event.target));
    if (event.key === (event.ctrlKey || event.metaKey ? 'f' : '/')) {
        askForSearch();
    } else if (event.key === 'Escape') {
        search('');
        zoom(root);
    } else if (event.key === 'Enter' || (event.key === ' ' && event.target !== svg)) {
        activate(event.target);
    } else if (event.key.startsWith('Arrow') && place && !isModified) {
        focusBox(neighbour(state.shown, place, event.key, isInverted).box);
    } else {
        return;
    }
    event.preventDefault();
}

const boxAt = target => boxes.get(target) || boxes.get(target.parentNode);
const unzoomedRows = rowsWorthShowing(placeBoxes(root));

ignoreSecondClicks(byId('frames'));
svg.addEventListener('mouseover', event => describe(boxAt(event.target)));
svg.addEventListener('click', event => activate(event.target));
// On an SVG element, a listener for the focus would make it a stop for Tab.
window.addEventListener('focusin', event => describe(boxAt(event.target)));
window.addEventListener('keydown', press);
window.addEventListener('scroll', placeFooter);
window.addEventListener('resize', () => {
    draw();
    describe(null);
});

svg.removeAttribute('viewBox');
svg.setAttribute('width', '100%');
root.group.setAttribute('tabindex', 0);
root.group.setAttribute('role', 'button');
for (const id of ['search', 'deeper'])
    byId(id).setAttribute('tabindex', 0);
byId('search').textContent = 'Search (/)';
byId('footer').classList.remove('hidden');
draw();
describe(null);
