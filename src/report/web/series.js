// Samples and counters summed into the columns of a chart over time.
/* global CPU, MILLISECOND, WALL, bucketsOf, clamp, isTimed, profile, sum, wholeSpan */
/* exported Columns, STATES, counterSeries, sampleSeries */
'use strict';

// From the bottom of a chart up.
const STATES = new Map([
    [ 'running', 'running' ],
    [ 'disk_sleep', 'in disk sleep' ],
    [ 'stopped', 'stopped' ],
    [ 'sleeping', 'sleeping' ],
]);

class Columns
{
    // At most about `most` of them over `axis`, each a whole number of the profile's steps wide.
    constructor(axis, most)
    {
        const step = profile.time.resolution ||
                     profile.threads.reduce((a, {bucket}) => Math.max(a, bucket), MILLISECOND);
        this.axis = axis;
        this.width = Math.ceil((axis.to - axis.from) / Math.max(most, 1) / step) * step;
        this.start = Math.floor(axis.from / this.width) * this.width;
        this.count = Math.ceil((axis.to - this.start) / this.width);
    }

    indexAt(time)
    {
        return clamp(Math.floor((time - this.start) / this.width), 0, this.count - 1);
    }

    spanOf(index)
    {
        const from = this.start + index * this.width;
        return {from, to : Math.min(from + this.width, wholeSpan.to)};
    }

    zeros()
    {
        return new Float64Array(this.count);
    }

    // Spread `amount` over its time, as a rate for each nanosecond. The last column may be a
    // sliver, in which one sample would make a peak.
    add(rates, {start, length}, amount)
    {
        const last = amount ? this.indexAt(start + length) : -1;
        for (let i = this.indexAt(start); i <= last; i++) {
            const from = this.start + i * this.width;
            const to = Math.min(from + this.width, wholeSpan.to);
            const overlap = Math.min(start + length, to) - Math.max(start, from);
            if (overlap > 0)
                rates[i] += amount * (overlap / length) / Math.max(to - from, this.width / 4);
        }
    }
}

// The rates of the counters 'cpu' or 'alloc' of `threads`.
function counterSeries(columns, threads, name)
{
    const rates = columns.zeros();
    for (const thread of threads)
        bucketsOf(thread, name).forEach(bucket => columns.add(rates, bucket, bucket.amount));
    return rates;
}

// Samples come at uneven times, so a column may get more than all of a core, and its neighbour
// less. The excess goes to the neighbours.
function level(rates)
{
    const levelled = rates.map(rate => Math.min(rate, 1));
    rates.forEach((rate, i) => {
        let excess = rate - 1;
        for (const k of excess > 0 ? [ i - 1, i + 1, i - 2, i + 2 ] : []) {
            const moved = levelled[k] > 0 ? Math.min(excess, 1 - levelled[k]) : 0;
            levelled[k] += moved;
            excess -= moved;
        }
    });
    return levelled;
}

function emptySeries(columns)
{
    const [cpu, weight, matched, known] = [ 0, 0, 0, 0 ].map(() => columns.zeros());
    const states = new Map(Array.from(STATES.keys(), state => [state, columns.zeros()]));
    return {cpu, weight, matched, known, states};
}

function threadSeries(columns, thread, measure, isMatched)
{
    const series = emptySeries(columns);
    for (const sample of thread.samples) {
        const amount = measure.isTimed ? sample.weights[measure.index] : 0;
        columns.add(series.known, sample, 1);
        columns.add(series.weight, sample, amount);
        if (isMatched && isMatched[sample.stack.index])
            columns.add(series.matched, sample, amount);
        if (!CPU)
            continue;
        columns.add(series.cpu, sample, sample.weights[CPU.index]);
        if (series.states.has(sample.state))
            columns.add(series.states.get(sample.state), sample, sample.weights[WALL.index]);
    }
    return series;
}

// The rates of `threads`: of CPU time, of each state, of `measure`, and of the part of that in the
// stacks that `isMatched` marks. `known` is 0 where they have no sample.
function sampleSeries(columns, threads, measure, isMatched)
{
    const all = emptySeries(columns);
    if (!isTimed) {
        for (const thread of threads.filter(thread => thread.cpu))
            level(counterSeries(columns, [ thread ], 'cpu'))
                .forEach((rate, i) => { all.cpu[i] += rate; });
        all.known.fill(1);
        return all;
    }
    for (const thread of threads) {
        const {cpu, weight, matched, known, states} =
            threadSeries(columns, thread, measure, isMatched);
        const levelled = level(cpu);
        const parts =
            Array.from(states, ([ state, rates ]) => ({rates, sums : all.states.get(state)}));
        for (let i = 0; i < columns.count; i++) {
            if (!known[i])
                continue;
            const overlap = Math.max(sum(parts, ({rates}) => rates[i]), 1);
            const scale = measure === CPU    ? levelled[i] / cpu[i] || 0
                          : measure === WALL ? 1 / overlap
                                             : 1;
            all.known[i] = 1;
            all.cpu[i] += levelled[i];
            all.weight[i] += weight[i] * scale;
            all.matched[i] += matched[i] * scale;
            for (const {rates, sums} of parts)
                sums[i] += rates[i] / overlap;
        }
    }
    return all;
}
