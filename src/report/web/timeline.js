// The timeline of the HTML report: a chart of all the chosen threads, and a lane for each.
/* global CPU, Columns, STATES, axisOf, bucketsOf, button, byId, byteRateText, clamp, countText,
   countRateText, sampleSeries, counterChart, counterSeries, element, eventLines, isTimed,
   laneChart, overviewChart, peakOf, secondsText, shareIn, sum, svgElement, utcText, wholeSpan */
/* exported Timeline */
'use strict';

const LANES = 12;
const COLUMN_PIXELS = 4;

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
    const byCpu =
        ranking(thread => counted(thread, 'cpu') +
                          sampled(thread, sample => sample.weights[(CPU || measure).index]));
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
        const countsOf = one => sampleSeries(columns, [ one ], this.measure, null).weight;
        const countPeak = CPU ? 0 : peakOf(shown.map(one => peakOf(countsOf(one))));
        const fullLane =
            CPU ? 'CPU, up to 100%' : `up to ${countRateText(countPeak, this.measure)}`;
        const charts =
            shown.map(one => laneChart(columns, one, this.measure, this.isMatched, countPeak));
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
                ...legend(charts, [ 'cpu', fullLane ],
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
