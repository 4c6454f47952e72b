// Hover, zoom and search for the SVG flame graph.
/* global nameMatcher */
'use strict';

const EPSILON = 1e-8;
const HINT = 'Click a frame to zoom in, and the root or Escape to zoom out.';
const svg = document.documentElement;
const byId = id => document.getElementById(id);
const margin = Number(svg.dataset.margin);
const characterWidth = Number(svg.dataset.character);

const boxes = new Map(Array.from(byId('frames').children, group => {
    const [title, rect, text] = group.children;
    const [depth, start, share] = group.dataset.box.split(' ').map(Number);
    const details = title.textContent;
    const name = details.slice(0, details.lastIndexOf(' ('));
    return [ group, {group, rect, text, depth, start, share, details, name} ];
}));
const root = boxes.get(byId('frames').lastElementChild);
let zoomed = root;
let query = '';

function fit(name, width)
{
    const room = Math.floor((width - 6) / characterWidth);
    if (name.length <= room)
        return name;
    return room < 3 ? '' : name.slice(0, room - 2) + '..';
}

function draw()
{
    const scale = (svg.getBoundingClientRect().width - 2 * margin) / zoomed.share;
    for (const box of boxes.values()) {
        const from = Math.max(box.start, zoomed.start);
        const to = Math.min(box.start + box.share, zoomed.start + zoomed.share);
        box.group.classList.toggle('hidden', to - from < EPSILON);
        if (to - from < EPSILON)
            continue;
        const x = margin + (from - zoomed.start) * scale;
        const width = (to - from) * scale;
        box.group.classList.toggle('ancestor', box.depth < zoomed.depth);
        box.rect.setAttribute('x', x);
        box.rect.setAttribute('width', width > 3 ? width - 0.5 : width);
        box.text.setAttribute('x', x + 3);
        box.text.textContent = fit(box.name, width);
    }
}

function zoom(box)
{
    zoomed = box;
    draw();
}

function search(text)
{
    query = text;
    const matches = nameMatcher(text);
    const found = [];
    for (const box of boxes.values()) {
        if (box.group.classList.toggle('match', text !== '' && box !== root && matches(box.name)))
            found.push(box);
    }
    // A match within another match counts once.
    let covered = 0;
    let end = 0;
    for (const box of found.sort((a, b) => a.start - b.start)) {
        covered += Math.max(0, box.start + box.share - Math.max(box.start, end));
        end = Math.max(end, box.start + box.share);
    }
    byId('matched').textContent = text ? `${text}: ${(100 * covered).toFixed(1)}% matched` : '';
}

function askForSearch()
{
    const text = window.prompt('Search for text or a regular expression', query);
    if (text !== null)
        search(text);
}

const boxAt = event => boxes.get(event.target.parentNode);
svg.addEventListener(
    'mouseover',
    event => { byId('details').textContent = boxAt(event) ? boxAt(event).details : HINT; });
byId('frames').addEventListener('click', event => zoom(boxAt(event)));
byId('search').addEventListener('click', askForSearch);
window.addEventListener('resize', draw);
window.addEventListener('keydown', event => {
    const findKey = event.key === 'f' && (event.ctrlKey || event.metaKey);
    if (event.key === '/' || findKey || (event.key === 'Enter' && event.target.id === 'search')) {
        event.preventDefault();
        askForSearch();
    } else if (event.key === 'Escape') {
        search('');
        zoom(root);
    }
});

svg.removeAttribute('viewBox');
svg.setAttribute('width', '100%');
byId('search').textContent = 'Search (/)';
byId('details').textContent = HINT;
draw();
