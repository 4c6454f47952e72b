// The charts over time in the HTML report. Each has SVG `paths` in which a column is 1 wide, and
// says with `describe` what a column holds.
/* global CPU, SECOND, STATES, WALL, amountText, countText, counterSeries, isTimed, mostlyIn,
   profile, percentText, sampleSeries, sum, svgElement, weigh */
/* exported countRateText, byteRateText, counterChart, laneChart, overviewChart, peakOf */
'use strict';

const LOWEST_MATCH = 0.12; // of a chart's height, so that the least of them can be seen

// The parts of a chart's height, which is 1, as [bottom, height].
const WHOLE_HEIGHT = [ 0, 1 ];
const STATE_BAND = [ 0, 0.27 ];
const ABOVE_STATE_BAND = [ 0.31, 0.69 ];
const MATCH_BAND = [ 0.88, 0.12 ];

const peakOf = rates => rates.reduce((a, b) => Math.max(a, b), 0);
const coresText = rate => rate < 0.1 ? percentText(rate, 1) : `${Math.round(100 * rate)}%`;
const byteRateText = rate => `${amountText(rate * SECOND, 'bytes')}/s`;
const countRateText = (rate, {unit}) => `${amountText(rate * SECOND, unit)} a second`;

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
    const lines = [ CPU ? `${coresText(series.cpu[index])} CPU`
                        : countRateText(series.weight[index], measure) ];
    if (!isTimed)
        return lines;
    if (!profile.isForeign)
        lines.push(statesText(series.states, index, threads.length > 1));
    if (measure.unit === 'bytes' && measure.isTimed)
        lines.push(`${byteRateText(series.weight[index])} of ${measure.name}`);
    const placeBy = one =>
        one && one.isTimed && mostlyIn(threads, weigh(threads, one, columns.spanOf(index)));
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

// What the chart of all the chosen threads shows for `measure`.
function overviewArea(series, measure, threadCount)
{
    const area = (name, className, rates, text) => {
        const peak = peakOf(rates);
        return {name, peak, text, paths : [ bars(className, rates, peak, WHOLE_HEIGHT) ]};
    };
    if (measure === CPU || !measure.isTimed)
        return area('CPU', 'cpu', series.cpu, coresText);
    if (!CPU)
        return area('Events', 'cpu', series.weight, rate => countRateText(rate, measure));
    if (measure !== WALL) {
        const name = measure.key === 'leak' ? 'Allocation of the live bytes' : 'Sampled allocation';
        return area(name, 'alloc', series.weight, byteRateText);
    }
    const {states} = series;
    const peak = Math.min(Math.ceil(peakOf(series.weight)), threadCount);
    const text = count => countText(count, 'thread');
    return {name : 'States', peak, text, states, paths : stackedStates(states, peak, WHOLE_HEIGHT)};
}

function overviewChart(columns, threads, measure, isMatched)
{
    const series = sampleSeries(columns, threads, measure, isMatched);
    if (measure.unit === 'bytes' && !measure.isTimed && threads.some(thread => thread.alloc))
        return counterChart(columns, threads, series.known);
    const {name, peak, text, states, paths} = overviewArea(series, measure, threads.length);
    const matched = series.matched.map(rate => rate && Math.max(rate, peak * LOWEST_MATCH));
    return {
        title : `${name} over time${peak ? `, up to ${text(peak)}` : ''}`,
        states,
        paths : [
            marks('known', series.known, WHOLE_HEIGHT), ...paths,
            bars('matched', matched, peak, WHOLE_HEIGHT)
        ],
        describe : index => describeSamples(columns, threads, series, measure, index),
    };
}

// Each state's share of the time in which a thread was seen.
function stateShares(states)
{
    const all = Array.from(states.values());
    const shares = rates => rates.map((rate, i) => rate / sum(all, other => other[i]) || 0);
    return new Map(Array.from(states, ([ state, rates ]) => [state, shares(rates)]));
}

// `countPeak` is the rate that fills the lane of a file that has only counts.
function laneChart(columns, thread, measure, isMatched, countPeak)
{
    const series = sampleSeries(columns, [ thread ], measure, isMatched);
    return {
        states : series.states,
        known : series.known,
        paths : [
            marks('known', series.known, WHOLE_HEIGHT),
            CPU ? bars('cpu', series.cpu, 1, isTimed ? ABOVE_STATE_BAND : WHOLE_HEIGHT)
                : bars('cpu', series.weight, countPeak, WHOLE_HEIGHT),
            ...stackedStates(stateShares(series.states), 1, STATE_BAND),
            marks('matched', series.matched, MATCH_BAND)
        ],
        describe : index => describeSamples(columns, [ thread ], series, measure, index),
    };
}
