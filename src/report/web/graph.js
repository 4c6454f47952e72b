// The flame graph of the HTML report.
/* global amountText, element, percentText, profile */
/* exported FlameGraph */
'use strict';

const ROW_HEIGHT = 18;
const NARROWEST_PIXELS = 1;
const MAX_BOXES = 20000;

function frameColor(label, hue)
{
    if (!label || label.kind === 'marker')
        return 'hsl(0 0% 80%)';
    let hash = 0;
    for (let i = 0; i < label.name.length; i++)
        hash = (hash * 31 + label.name.charCodeAt(i)) >>> 0;
    const inLibrary = (label.module || '').includes('.so');
    const saturation = label.kind === 'unnamed' ? 18 : 85;
    const lightness = (label.kind === 'function' && !label.kernel ? 64 : 74) + (hash >>> 8) % 8;
    const base = (label.hue || hue) + (inLibrary ? 30 : 0);
    return `hsl(${base + hash % 20} ${saturation}% ${lightness}%)`;
}

class FlameGraph
{
    constructor(container, details, showCallers)
    {
        Object.assign(this, {container, details, showCallers, boxes : new Map(), matches : []});
        const onFrame = action => event => event.target.node && action(event.target.node, event);
        container.addEventListener('click', onFrame(node => this.zoom(node)));
        container.addEventListener('mouseover', onFrame(node => this.describe(node)));
        container.addEventListener('focusin', onFrame(node => this.describe(node)));
        container.addEventListener('keydown', onFrame((node, event) => this.press(node, event)));
        window.addEventListener('resize', () => this.draw());
    }

    // `total` is the weight that percentages refer to.
    show(root, total, measure, inverted)
    {
        Object.assign(this, {root, total, measure, inverted, zoomed : root});
        this.draw();
        this.describe(root);
    }

    highlight(matches)
    {
        this.matches = matches;
        for (const [node, box] of this.boxes)
            box.classList.toggle('match', Boolean(matches[node.label]));
    }

    zoom(node)
    {
        this.zoomed = node;
        this.draw();
        this.focus();
    }

    nameOf(node)
    {
        return node === this.root ? 'all' : profile.labels[node.label].name;
    }

    describe(node)
    {
        const module = node === this.root ? null : profile.labels[node.label].module;
        this.details.textContent = `${this.nameOf(node)}${module ? ` in ${module}` : ''}: ` +
                                   `${amountText(node.weight, this.measure.unit)}, ` +
                                   percentText(node.weight, this.total);
    }

    // Level by level, so that the limit on boxes takes the deepest ones.
    layOut()
    {
        const least = NARROWEST_PIXELS / this.container.clientWidth;
        const placed = [ {node : this.zoomed, left : 0, width : 1} ];
        for (let i = 0; i < placed.length && placed.length < MAX_BOXES; i++) {
            let left = placed[i].left;
            for (const node of placed[i].node.children) {
                const width = node.weight / this.zoomed.weight;
                if (width >= least)
                    placed.push({node, left, width});
                left += width;
            }
        }
        for (let node = this.zoomed.parent; node; node = node.parent)
            placed.push({node, left : 0, width : 1});
        return placed;
    }

    makeBox({node, left, width})
    {
        const box = element('div', node.depth < this.zoomed.depth ? 'frame ancestor' : 'frame');
        if (width * this.pixels > 24)
            box.textContent = this.nameOf(node);
        box.node = node;
        box.tabIndex = node === this.zoomed ? 0 : -1;
        box.setAttribute('role', 'button');
        box.setAttribute('aria-label', this.nameOf(node));
        box.style.cssText =
            `left:${100 * left}%;width:${100 * width}%;` +
            `${this.inverted ? 'top' : 'bottom'}:${node.depth * ROW_HEIGHT}px;` +
            `background:${frameColor(profile.labels[node.label], this.measure.hue)}`;
        return box;
    }

    draw()
    {
        this.pixels = this.container.clientWidth;
        const placed = this.root.weight ? this.layOut() : [];
        this.boxes = new Map(placed.map(place => [place.node, this.makeBox(place)]));
        this.highlight(this.matches);
        const content = document.createDocumentFragment();
        this.boxes.forEach(box => content.append(box));
        if (!placed.length)
            content.append(element('p', 'notice', `These threads have no ${this.measure.name}.`));
        const rows = placed.reduce((most, {node}) => Math.max(most, node.depth + 1), 0);
        this.container.style.height = `${rows * ROW_HEIGHT}px`;
        this.container.replaceChildren(content);
    }

    neighbour(node, key)
    {
        if (key === (this.inverted ? 'ArrowUp' : 'ArrowDown'))
            return node.parent;
        if (key === 'ArrowUp' || key === 'ArrowDown')
            return node.children.filter(child => this.boxes.has(child))
                .sort((a, b) => b.weight - a.weight)[0];
        const row = Array.from(this.boxes.keys()).filter(other => other.depth === node.depth);
        return row[row.indexOf(node) + (key === 'ArrowLeft' ? -1 : 1)];
    }

    press(node, event)
    {
        if (event.ctrlKey || event.metaKey || event.altKey)
            return;
        if (event.key === 'Enter' || event.key === ' ')
            this.zoom(node);
        else if (event.key.toLowerCase() === 'c' && node !== this.root)
            this.showCallers(node.label);
        else if (event.key.startsWith('Arrow'))
            this.focus(this.neighbour(node, event.key) || node);
        else
            return;
        event.preventDefault();
    }

    focus(node = this.zoomed)
    {
        if (this.boxes.has(node))
            this.boxes.get(node).focus();
    }
}
