// The flame graph of the HTML report.
/* global amountText, byId, element, hiddenRowsText, ignoreSecondClicks, moduleNames, neighbour,
   percentText, profile, rowsWorthShowing */
/* exported FlameGraph */
'use strict';

const ROW_HEIGHT = 18;
const NARROWEST_PIXELS = 1;
const MAX_BOXES = 20000;
const LONG_NAME = 40; // in characters: a longer one may be cut in the line of details

function frameColor(node, hue)
{
    const label = profile.labels[node.label];
    if (!label || label.kind === 'marker')
        return 'hsl(0 0% 80%)';
    let hash = 0;
    for (let i = 0; i < label.name.length; i++)
        hash = (hash * 31 + label.name.charCodeAt(i)) >>> 0;
    const inLibrary = (node.moduleIn(node.stacks[0]) || '').includes('.so');
    const saturation = label.kind === 'unnamed' ? 18 : 85;
    const lightness = (label.kind === 'function' && !label.kernel ? 64 : 74) + (hash >>> 8) % 8;
    const base = (label.hue || hue) + (inLibrary ? 30 : 0);
    return `hsl(${base + hash % 20} ${saturation}% ${lightness}%)`;
}

// Level by level, so that the limit on boxes takes the deepest ones.
function placeNodes(zoomed, pixels)
{
    const places = [ {node : zoomed, depth : zoomed.depth, start : 0, share : 1} ];
    for (let i = 0; i < places.length && places.length < MAX_BOXES; i++) {
        let start = places[i].start;
        for (const node of places[i].node.children) {
            const share = node.weight / zoomed.weight;
            if (share * pixels >= NARROWEST_PIXELS)
                places.push({node, depth : node.depth, start, share});
            start += share;
        }
    }
    const ancestors = [];
    for (let node = zoomed.parent; node; node = node.parent)
        ancestors.push({node, depth : node.depth, start : 0, share : 1});
    return ancestors.reverse().concat(places);
}

class FlameGraph
{
    // `actions` has zoom(node) and showCallers(label).
    constructor(actions)
    {
        Object.assign(this, {actions, container : byId('graph'), places : [], matches : []});
        const on = (type, action) => this.container.addEventListener(
            type, event => event.target.place && action(event.target.place, event));
        on('click', ({node}) => actions.zoom(node));
        on('mouseover', ({node}) => this.describe(node));
        on('focusin', ({node}) => this.describe(node));
        on('keydown', (place, event) => this.press(place, event));
        ignoreSecondClicks(this.container);
    }

    // `emptiness` is what to say if the tree has no weight.
    show(tree, {zoom, inverted, deep}, emptiness)
    {
        const hadFocus = this.container.contains(document.activeElement);
        const pixels = this.container.clientWidth;
        Object.assign(this, {tree, inverted, pixels, zoomed : tree.find(zoom)});
        const places = tree.root.weight ? placeNodes(this.zoomed, pixels) : [];
        const rows = rowsWorthShowing(places);
        const count = deep ? rows.all : rows.worth;
        this.places = places.filter(place => place.depth < count);

        const content = document.createDocumentFragment();
        for (const place of this.places) {
            place.box = this.makeBox(place, count < rows.all && place.depth === count - 1);
            content.append(place.box);
        }
        this.highlight(this.matches);
        this.container.replaceChildren(places.length ? content : emptiness());
        // A zoom that made it shorter would move what is below.
        const height = Math.max(count, rowsWorthShowing(placeNodes(tree.root, pixels)).worth);
        this.container.style.height = places.length ? `${height * ROW_HEIGHT}px` : '';
        byId('deeper').hidden = rows.worth === rows.all;
        byId('deeper').textContent = hiddenRowsText(rows, deep);
        byId('full-name').textContent = this.zoomed.name.length > LONG_NAME ? this.zoomed.name : '';
        byId('details').hidden = !places.length;
        this.describe(this.zoomed);
        if (hadFocus)
            this.focus({preventScroll : true});
    }

    makeBox(place, isCutOff)
    {
        const {node, depth, start, share} = place;
        const box = element('div', depth < this.zoomed.depth ? 'frame ancestor' : 'frame');
        box.classList.toggle('cut-off', isCutOff && node.children.length > 0);
        box.classList.toggle('thin', share * this.pixels < 2);
        if (share * this.pixels > 24)
            box.textContent = node.name;
        box.place = place;
        box.tabIndex = node === this.zoomed ? 0 : -1;
        box.setAttribute('role', 'button');
        box.setAttribute('aria-label', node.name);
        box.style.cssText = `left:${100 * start}%;width:${100 * share}%;` +
                            `${this.inverted ? 'top' : 'bottom'}:${depth * ROW_HEIGHT}px;` +
                            `background-color:${frameColor(node, this.tree.weighed.measure.hue)}`;
        return box;
    }

    highlight(matches)
    {
        this.matches = matches;
        for (const {node, box} of this.places)
            box.classList.toggle('match', Boolean(matches[node.label]));
    }

    describe(node)
    {
        const {measure, total} = this.tree.weighed;
        const modules = moduleNames(new Set(node.stacks.map(stack => node.moduleIn(stack))));
        const [name, figures] = byId('details').children;
        name.textContent = modules ? `${node.name} in ${modules}` : node.name;
        figures.textContent =
            `: ${amountText(node.weight, measure.unit)}, ${percentText(node.weight, total)}`;
    }

    press(place, event)
    {
        if (event.ctrlKey || event.metaKey || event.altKey)
            return;
        const {node} = place;
        const isFrame = node.parent && node.depth > this.tree.rootCount(node.stacks[0]);
        if (event.key === 'Enter' || event.key === ' ')
            this.actions.zoom(node);
        else if (event.key.toLowerCase() === 'c' && isFrame)
            this.actions.showCallers(node.label);
        else if (event.key.startsWith('Arrow'))
            neighbour(this.places, place, event.key, this.inverted).box.focus();
        else
            return;
        event.preventDefault();
    }

    boxOf(node)
    {
        return (this.places.find(place => place.node === node) || {}).box;
    }

    focus(options)
    {
        if (this.places.length)
            this.boxOf(this.zoomed).focus(options);
    }
}
