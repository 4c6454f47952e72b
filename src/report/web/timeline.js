// The charts over time in the HTML report: one of all the chosen threads, and a lane for each.
/* global CPU, Columns, SECOND, STATES, WALL, amountText, axisOf, bucketsOf, button, byId, clamp,
   countText, counterSeries, element, eventLines, isTimed, mostlyIn, percentText,
   sampleSeries, secondsText, shareIn, sum, svgElement, utcText, weigh, wholeSpan */
/* exported Timeline */
'use strict';

const LANES = 12;
const COLUMN_PIXELS = 4;
const LOWEST_MATCH = 0.12; // of a chart's height, so that the least of them can be seen

// The parts of a chart's height, which is 1, as [bottom, height].
const WHOLE_HEIGHT = [ 0, 1 ];
const STATE_BAND = [ 0, 0.27 ];
const ABOVE_STATE_BAND = [ 0.31, 0.69 ];
const MATCH_BAND = [ 0.88, 0.12 ];

const peakOf = rates => rates.reduce((a, b) => Math.max(a, b), 0);
const coresText = rate => rate < 0.1 ? percentText(rate, 1) : `${Math.round(100 * rate)}%`;
const byteRateText = rate => `${amountText(rate * SECOND, 'bytes')}/s`;
const threadsText = rate => countText(Math.round(rate), 'thread');

// A bar for each column, from `floors` up by `rates`, where `peak` fills the `band`.
function bars(className, rates, peak, [ bottom, height ], floors = null)
{
    const y = rate => (1 - bottom - height * Math.min(rate / peak, 1)).toFixed(4);
    let outline = '';
    rates.forEach((rate, i) => {
        const floor = floors ? floors[i] : 0;
        if (rate > 0)
            outline += `M${i} ${y(floor)}V${y(floor + rate)}h1V${y(floor)}z`;
    });
    return svgElement('path', {class : className, d : outline});
}

const marks = (className, rates, band) => bars(className, rates.map(Math.sign), 1, band);

function stackedStates(states, peak, band)
{
    let floors = null;
    return Array.from(states, ([ state, rates ]) => {
        const path = bars(state, rates, peak, band, floors);
        floors = floors ? floors.map((floor, i) => floor + rates[i]) : rates;
        return path;
    });
}

// A chart has `paths`, and says with `describe` what a column holds.
function fillTrack(track, columns, chart)
{
    const {axis, start, width} = columns;
    const svg = svgElement('svg', {
        viewBox : `${(axis.from - start) / width} 0 ${(axis.to - axis.from) / width} 1`,
        preserveAspectRatio : 'none',
        'aria-hidden' : true,
    });
    svg.append(...chart.paths);
    track.replaceChildren(svg, ...eventLines(axis), element('span', 'chosen'));
    return Object.assign(track, {columns, chart});
}

function statesText(states, index, ofSeveral)
{
    const text = amount =>
        ofSeveral ? String(Number(amount.toFixed(1)) || '<0.1') : coresText(amount);
    const parts = Array.from(ofSeveral ? states : stateShares(states))
                      .filter(([, amounts ]) => amounts[index])
                      .map(([ state, amounts ]) => `${text(amounts[index])} ${STATES.get(state)}`);
    return (ofSeveral ? 'threads: ' : '') + parts.join(', ');
}

function describeSamples(columns, threads, series, measure, index)
{
    if (!series.known[index])
        return [ 'not sampled' ];
    const lines = [ `${coresText(series.cpu[index])} CPU` ];
    if (!isTimed)
        return lines;
    lines.push(statesText(series.states, index, threads.length > 1));
    if (measure.unit === 'bytes' && measure.isTimed)
        lines.push(`${byteRateText(series.weight[index])} of ${measure.name}`);
    const placeBy = one =>
        one.isTimed && mostlyIn(threads, weigh(threads, one, columns.spanOf(index)));
    return lines.concat(placeBy(measure) || placeBy(WALL) || []);
}

function counterChart(columns, threads, known, peak)
{
    const rates = counterSeries(columns, threads, 'alloc');
    peak = peak || peakOf(rates);
    return {
        title : `Allocation by the counters, up to ${byteRateText(peak)}`,
        paths : [ marks('known', known, WHOLE_HEIGHT), bars('alloc', rates, peak, WHOLE_HEIGHT) ],
        describe :
            index => [known[index] ? `allocating ${byteRateText(rates[index])}` : 'not sampled'],
    };
}

function overviewChart(columns, threads, measure, isMatched)
{
    const isBytes = measure.unit === 'bytes';
    const series = sampleSeries(columns, threads, measure, isMatched);
    if (isBytes && !measure.isTimed && threads.some(thread => thread.alloc))
        return counterChart(columns, threads, series.known);
    const isCpu = measure === CPU || !measure.isTimed;
    const rates = isCpu ? series.cpu : series.weight;
    const peak = Math.min(peakOf(rates), isBytes && !isCpu ? Infinity : threads.length);
    const [name, text] = isCpu     ? [ 'CPU', coresText ]
                         : isBytes ? [ `Rate of ${measure.name}`, byteRateText ]
                                   : [ 'States', threadsText ];
    const areas = isCpu || isBytes ? [ bars(isCpu ? 'cpu' : 'alloc', rates, peak, WHOLE_HEIGHT) ]
                                   : stackedStates(series.states, peak, WHOLE_HEIGHT);
    return {
        title : `${name} over time${peak ? `, up to ${text(peak)}` : ''}`,
        states : isCpu || isBytes ? null : series.states,
        paths : [
            marks('known', series.known, WHOLE_HEIGHT), ...areas,
            bars('matched', series.matched.map(rate => rate && Math.max(rate, peak * LOWEST_MATCH)),
                 peak, WHOLE_HEIGHT)
        ],
        describe : index => describeSamples(columns, threads, series, measure, index),
    };
}

// Each state's share of the time in which a thread was seen.
function stateShares(states)
{
    const all = Array.from(states.values());
    return new Map(Array.from(
        states,
        ([ state,
           rates ]) => [state, rates.map((rate, i) => rate / sum(all, other => other[i]) || 0)]));
}

function laneChart(columns, thread, measure, isMatched)
{
    const series = sampleSeries(columns, [ thread ], measure, isMatched);
    return {
        states : series.states,
        known : series.known,
        paths : [
            marks('known', series.known, WHOLE_HEIGHT),
            bars('cpu', series.cpu, 1, isTimed ? ABOVE_STATE_BAND : WHOLE_HEIGHT),
            ...stackedStates(stateShares(series.states), 1, STATE_BAND),
            marks('matched', series.matched, MATCH_BAND)
        ],
        describe : index => describeSamples(columns, [ thread ], series, measure, index),
    };
}

// Those that match or are deadlocked, and then the busiest by CPU and by allocation in turn, so
// that one that only allocates is not left out.
function rankThreads(threads, axis, measure, isMatched)
{
    const counted = (thread, name) =>
        sum(bucketsOf(thread, name), b => b.amount * shareIn(b, axis));
    const sampled = (thread, weightOf) => sum(thread.samples, s => weightOf(s) * shareIn(s, axis));
    const ranking = amountOf => threads.map(thread => ({thread, amount : amountOf(thread)}))
                                    .filter(entry => entry.amount > 0)
                                    .sort((a, b) => b.amount - a.amount)
                                    .map(entry => entry.thread);
    const matching =
        ranking(thread => isMatched && sampled(thread, sample => isMatched[sample.stack.index] *
                                                                 sample.weights[measure.index]));
    const byCpu = ranking(thread => counted(thread, 'cpu') +
                                    sampled(thread, sample => sample.weights[CPU.index]));
    const byAlloc = ranking(thread => counted(thread, 'alloc'));
    const inTurn = threads.flatMap((_, i) => [byCpu[i], byAlloc[i]]).filter(Boolean);
    const others = threads.filter(thread => thread.samples.length);
    const victims = others.filter(thread => thread.isDeadlocked);
    return Array.from(new Set([...matching, ...victims, ...inTurn, ...others ]));
}

function legend(charts, ...others)
{
    const occurs = state => charts.some(({states}) => states && peakOf(states.get(state)) > 0);
    return others.filter(Boolean)
        .concat(Array.from(STATES).filter(([ state ]) => occurs(state)))
        .map(([ name, text ]) => element('span', 'key', element('span', `swatch ${name}`), text));
}

class Timeline
{
    constructor(chooseThread)
    {
        Object.assign(this, {chooseThread, laneCount : LANES});
        for (const id of ['timeline-section', 'lanes-section']) {
            byId(id).addEventListener('pointerdown', event => this.point(event));
            byId(id).addEventListener('pointermove', event => this.point(event));
            byId(id).addEventListener('mouseleave', () => { byId('readout').hidden = true; });
        }
        window.addEventListener('scroll', () => { byId('readout').hidden = true; });
        byId('more-lanes').addEventListener('click', () => {
            this.laneCount += 4 * LANES;
            this.drawLanes();
        });
    }

    // `isMatched` goes by a stack's index, and is null without a search.
    show(threads, {measure, axis}, isMatched)
    {
        Object.assign(this, {threads, measure, isMatched, axis : axis || wholeSpan});
        this.ranked = rankThreads(threads, this.axis, measure, isMatched);
        byId('readout').hidden = true;
        this.drawOverview();
        this.drawLanes();
    }

    drawOverview()
    {
        byId('overview-part').hidden = !isTimed && !this.ranked.length;
        if (byId('overview-part').hidden)
            return;
        const pixels = byId('overview').clientWidth;
        const columns = new Columns(this.axis, pixels / COLUMN_PIXELS);
        const chart = overviewChart(columns, this.threads, this.measure, this.isMatched);
        const {ticks, captions} = axisOf(this.axis, pixels);
        fillTrack(byId('overview'), columns, chart);
        byId('timeline-title').textContent = chart.title;
        byId('overview-legend').replaceChildren(...legend([ chart ]));
        byId('axis').replaceChildren(ticks, captions);
    }

    lane(heading, title, columns, chart)
    {
        const track = fillTrack(element('div', 'track'), columns, chart);
        track.setAttribute('role', 'img');
        track.setAttribute('aria-label', title);
        heading.title = title;
        return [ heading, track ];
    }

    drawLanes()
    {
        const shown = this.ranked.slice(0, this.laneCount);
        byId('lanes-section').hidden = !shown.length;
        if (!shown.length)
            return;
        const pixels = byId('lanes-axis').clientWidth;
        const columns = new Columns(this.axis, pixels / COLUMN_PIXELS);
        const allocPeak =
            peakOf(shown.map(one => peakOf(counterSeries(columns, [ one ], 'alloc'))));
        const charts = shown.map(one => laneChart(columns, one, this.measure, this.isMatched));
        const lanes = document.createDocumentFragment();
        shown.forEach((thread, i) => {
            const name = button('lane-name', thread.title, () => this.chooseThread(thread));
            lanes.append(...this.lane(name, thread.title, columns, charts[i]));
            if (thread.alloc)
                lanes.append(...this.lane(
                    element('span', 'lane-part', 'allocation'), `Allocation of ${thread.title}`,
                    columns, counterChart(columns, [ thread ], charts[i].known, allocPeak)));
        });
        byId('lanes').replaceChildren(lanes);
        byId('lanes-axis').replaceChildren(axisOf(this.axis, pixels).ticks);
        byId('lanes-legend')
            .replaceChildren(
                ...legend(charts, [ 'cpu', 'CPU, up to 100%' ],
                          allocPeak && [ 'alloc', `allocation, up to ${byteRateText(allocPeak)}` ],
                          isTimed && this.isMatched && [ 'matched', 'matches the search' ],
                          isTimed && [ 'unknown', 'not sampled' ]));
        const rest = this.ranked.length - shown.length;
        byId('more-lanes').hidden = !rest;
        byId('more-lanes').textContent = `Show more of ${countText(rest, 'quieter thread')}`;
    }

    point(event)
    {
        const track = event.target.closest('.track');
        const readout = byId('readout');
        if (!track) {
            readout.hidden = true;
            return;
        }
        const {left, width, top, bottom} = track.getBoundingClientRect();
        const {columns, chart} = track;
        const {from, to} = columns.axis;
        const index = columns.indexAt(from + (to - from) * (event.clientX - left) / width);
        if (chart !== readout.chart || index !== readout.index) {
            const time = columns.spanOf(index).from;
            const lines = [ `${secondsText(time)} s  ${utcText(time)}`, ...chart.describe(index) ];
            readout.replaceChildren(...lines.map(line => element('div', '', line)));
        }
        Object.assign(readout, {chart, index, hidden : false});
        const room = document.documentElement.clientWidth - readout.offsetWidth;
        const above = top - readout.offsetHeight - 2;
        readout.style.left = `${clamp(event.clientX - readout.offsetWidth / 2, 0, room)}px`;
        readout.style.top = `${above >= 0 ? above : bottom + 2}px`;
    }
}
