// Choosing a span of time in the HTML report, by pointer, keys or numbers, and what is said of it.
/* global MILLISECOND, SECOND, amountText, button, byId, clamp, countText, element, isTimed,
   makeSpan, placeIn, profile, secondsText, utcText, wholeSpan */
/* exported SpanChooser, spanNote */
'use strict';

const DRAG_PIXELS = 4; // less is a click
const EDGE_PIXELS = 5; // a drag from this near an edge moves that edge
const KEY_STEPS = 50;  // over the axis, at least

// As in report/basis.h.
const FEW_SAMPLES = 96;

function basisText({measure, total, samples, isSampled})
{
    const noun = measure.unit === 'bytes' ? 'sampled allocation' : 'sample';
    if (!isSampled)
        return 'in which nothing was sampled';
    if (!samples)
        return `with no sample of ${total ? 'its own' : measure.name}`;
    if (measure.key === 'samples' && measure.unit !== 'samples')
        return `with ${amountText(total, measure.unit)}`;
    if (samples < FEW_SAMPLES)
        return `with only ${countText(samples, noun)}: shares are rough`;
    return `with ${countText(samples, noun)}`;
}

// Seconds count from the start of this page. Times of day also fit a file that it shows a part of.
function spanOptions({from, to})
{
    const code = element('code', '', `--from ${secondsText(from)}s --to ${secondsText(to)}s`);
    if (utcText(from))
        code.title = `--from ${utcText(from)} --to ${utcText(to)}`;
    return code;
}

// The children of the line below the timeline.
function spanNote(weighed)
{
    const {measure, span} = weighed;
    if (!isTimed)
        return [ 'No span can be chosen: this profile does not say when its samples were taken.' ];
    if (!measure.isTimed)
        return [ `No span can be chosen: this profile has no times for its ${measure.name}.` ];
    if (!span)
        return [ 'Drag over the timeline to choose a span, or use the arrow keys on it.' ];
    const {resolution} = profile.time;
    const isCoarse = resolution > 10 * MILLISECOND && span.to - span.from < 20 * resolution;
    return [
        `${amountText(span.to - span.from)}, ${basisText(weighed)}. `,
        isCoarse ? `Times are good to ${amountText(resolution)}. ` : '',
        spanOptions(span),
    ];
}

// The largest power of ten up to `time`, but no finer than samples are.
function roundStep(time)
{
    return Math.max(10 ** Math.floor(Math.log10(time)), 10 * MILLISECOND);
}

class SpanChooser
{
    // `change` takes an element to keep in place, changes to the view, and their gesture.
    constructor(change)
    {
        this.change = (changes, gesture, anchor = byId('overview')) =>
            change(anchor, changes, gesture);
        this.sections = [ byId('timeline-section'), byId('lanes-section') ];
        for (const section of this.sections) {
            section.addEventListener('pointerdown', event => this.begin(event));
            section.addEventListener('pointermove', event => this.move(event));
            section.addEventListener('pointerup', event => this.end(event));
            section.addEventListener('pointercancel', () => this.cancel());
        }
        byId('overview').addEventListener('keydown', event => this.press(event));
        for (const id of ['from', 'to'])
            byId(id).addEventListener('change', () => this.readFields(id));
        byId('magnify').addEventListener('click', () => this.change({axis : this.view.span}));
        byId('all-time').addEventListener('click', () => this.change({span : null, axis : null}));
        document.querySelectorAll('.notice[data-from]').forEach(notice => this.offer(notice));
    }

    show(view)
    {
        this.view = view;
        this.axis = view.axis || wholeSpan;
        this.isEnabled = view.measure.isTimed;
        const span = this.isEnabled ? view.span : null;
        byId('span-controls').hidden = !this.isEnabled;
        byId('overview').tabIndex = this.isEnabled ? 0 : -1;
        byId('magnify').disabled = !span || JSON.stringify(span) === JSON.stringify(view.axis);
        byId('all-time').disabled = !span && !view.axis;
        this.sections.forEach(section => section.classList.toggle('timed', this.isEnabled));
        this.outline(span);
    }

    outline(span)
    {
        for (const id of ['from', 'to'])
            byId(id).value = secondsText((span || wholeSpan)[id]);
        for (const section of this.sections) {
            section.classList.toggle('has-span', span !== null);
            for (const end of span ? [ 'from', 'to' ] : [])
                section.style.setProperty(`--${end}`, clamp(placeIn(this.axis, span[end]), -1, 2));
        }
    }

    // A click on a burst or a stall chooses its span, by the weight that shows it. By wall time
    // every idle thread would be as wide as the one that stalled.
    offer(notice)
    {
        const span = makeSpan(Number(notice.dataset.from), Number(notice.dataset.to));
        const isStall = notice.dataset.word === 'stall';
        const named = profile.threads.filter(thread => thread.id === Number(notice.dataset.tid));
        const task = isStall && named.length === 1 ? named[0] : null;
        const key = isStall ? 'wall' : 'cpu';
        const measure = profile.measures.find(one => one.key === key && one.isOffered);
        if (!span || !measure)
            return;
        notice.classList.add('offer');
        notice.append(' ', button('link', 'Show it', () => {}));
        notice.addEventListener('click', () => {
            if (String(window.getSelection()) !== '')
                return;
            this.change({span, measure, task, axis : null, callers : null, zoom : []}, null,
                        notice);
            if (byId('graph').getBoundingClientRect().top > window.innerHeight)
                byId('overview').scrollIntoView();
        });
    }

    readFields(changed)
    {
        const [from, to] = [ 'from', 'to' ].map(
            id => byId(id).value.trim() ? parseFloat(byId(id).value) * SECOND : wholeSpan[id]);
        if (Number.isNaN(from + to))
            this.show(this.view);
        else if (from < to)
            this.change({span : makeSpan(from, to)});
        else
            this.change({span : changed === 'from' ? makeSpan(from, Infinity) : makeSpan(0, to)});
    }

    timeAt(x)
    {
        const {left, width} = this.drag.bounds;
        const {from, to} = this.axis;
        const step = roundStep((to - from) / width);
        const time = from + (to - from) * (x - left) / width;
        return time >= to ? to : clamp(Math.round(time / step) * step, from, to);
    }

    begin(event)
    {
        const track = event.target.closest('.track');
        if (!track || !this.isEnabled || event.button !== 0 || !event.isPrimary)
            return;
        const bounds = track.getBoundingClientRect();
        this.drag = {track, bounds, x : event.clientX, pointer : event.pointerId};
        this.drag.anchor = this.timeAt(event.clientX);
        const {span} = this.view;
        const offset = end =>
            bounds.left + bounds.width * placeIn(this.axis, span[end]) - event.clientX;
        if (span && offset('to') - offset('from') > 4 * EDGE_PIXELS) {
            if (Math.abs(offset('from')) <= EDGE_PIXELS)
                this.drag.anchor = span.to;
            else if (Math.abs(offset('to')) <= EDGE_PIXELS)
                this.drag.anchor = span.from;
        }
        track.setPointerCapture(event.pointerId);
    }

    move(event)
    {
        const {drag} = this;
        if (!drag || drag.pointer !== event.pointerId)
            return;
        drag.hasMoved = drag.hasMoved || Math.abs(event.clientX - drag.x) >= DRAG_PIXELS;
        if (!drag.hasMoved)
            return;
        const time = this.timeAt(event.clientX);
        drag.span = makeSpan(Math.min(drag.anchor, time), Math.max(drag.anchor, time));
        this.outline(drag.span);
    }

    end(event)
    {
        const {drag} = this;
        if (!drag || drag.pointer !== event.pointerId)
            return;
        this.move(event);
        this.drag = null;
        if (drag.hasMoved)
            this.change({span : drag.span}, null, drag.track);
    }

    // Returns whether there was a drag.
    cancel()
    {
        const wasDragging = Boolean(this.drag);
        this.drag = null;
        this.show(this.view);
        return wasDragging;
    }

    // The span to which a key leads, or undefined.
    spanAfter({key, shiftKey})
    {
        const {axis} = this;
        const step = roundStep((axis.to - axis.from) / KEY_STEPS);
        const {from, to} = this.view.span || {from : axis.from, to : axis.from + 5 * step};
        const direction = {ArrowLeft : -1, ArrowRight : 1, Home : -Infinity, End : Infinity}[key];
        if (direction === undefined)
            return undefined;
        const shift = this.view.span || !Number.isFinite(direction) ? direction * step : 0;
        if (shiftKey)
            return makeSpan(from, Math.min(Math.max(to + shift, from + step), axis.to));
        const start = Math.max(axis.from, Math.min(from + shift, axis.to - (to - from)));
        return makeSpan(start, start + to - from);
    }

    press(event)
    {
        if (!this.isEnabled || event.ctrlKey || event.metaKey || event.altKey)
            return;
        const span = this.spanAfter(event);
        if (span !== undefined)
            this.change({span}, 'span');
        else if (event.key === 'Enter' && this.view.span)
            this.change({axis : this.view.span});
        else if (event.key === 'Escape' && !this.drag)
            this.change({span : null, axis : null});
        else
            return;
        event.preventDefault();
        event.stopPropagation();
    }
}
