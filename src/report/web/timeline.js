// Each thread's CPU use and allocation rate over time.
/* global amountText, element, percentText, profile, sum */
/* exported drawTimeline */
'use strict';

const TIMELINE_ROWS = 16;
const SERIES = [
    {key : 'cpu', title : 'CPU', leastPeak : 1, text : rate => percentText(rate, 1)},
    {
        key : 'alloc',
        title : 'Allocation',
        leastPeak : 0,
        text : rate => `${amountText(rate * 1e9, 'bytes')}/s`
    },
];

function svgElement(tag, attributes)
{
    const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes))
        made.setAttribute(name, value);
    return made;
}

// The last bucket ends with the recording, so its amount belongs to a shorter time.
function bars(thread, series)
{
    return (thread[series.key] || [])
        .map((amount, i) => {
            const start = i * thread.bucket;
            const length =
                Math.max(Math.min(thread.bucket, profile.span - start), thread.bucket / 4);
            return {start, length, rate : amount / length};
        })
        .filter(bar => bar.rate > 0);
}

function chart(thread, series, peak)
{
    const svg = svgElement(
        'svg',
        {class : series.key, role : 'img', 'aria-label' : `${series.title} of ${thread.name}`});
    for (const {start, length, rate} of bars(thread, series)) {
        const height = 100 * Math.min(rate / peak, 1);
        const bar = svgElement('rect', {
            x : `${100 * start / profile.span}%`,
            width : `${100 * length / profile.span}%`,
            y : `${100 - height}%`,
            height : `${height}%`,
            'shape-rendering' : 'crispEdges',
        });
        bar.appendChild(svgElement('title', {})).textContent =
            `${series.text(rate)} at ${amountText(start, 'nanoseconds')}`;
        svg.append(bar);
    }
    return svg;
}

// The busiest threads by each series in turn, so that one that only allocates is not left out.
function busiest(threads)
{
    const rankings = SERIES.map(
        ({key}) => threads.filter(thread => thread[key])
                       .map(thread => ({thread, total : sum(thread[key], amount => amount)}))
                       .sort((a, b) => b.total - a.total));
    const inTurn = threads.flatMap((_, i) => rankings.map(ranking => ranking[i]));
    return Array.from(new Set(inTurn.filter(Boolean).map(entry => entry.thread)));
}

function drawTimeline(threads)
{
    const active = busiest(threads);
    const shown = active.slice(0, TIMELINE_ROWS);
    document.getElementById('timeline-section').hidden = !shown.length;
    const columns = SERIES.filter(({key}) => shown.some(thread => thread[key])).map(series => {
        const rates = shown.flatMap(thread => bars(thread, series)).map(bar => bar.rate);
        return {series, peak : series.leastPeak || Math.max(0, ...rates)};
    });

    const table = document.getElementById('timeline');
    table.tHead.rows[0].replaceChildren(
        element('th', '', 'Thread'),
        ...columns.map(({series, peak}) =>
                           element('th', '', `${series.title}, up to ${series.text(peak)}`)));
    table.tBodies[0].replaceChildren(...shown.map(
        thread => element(
            'tr', '', element('td', '', thread.name),
            ...columns.map(({series, peak}) => element('td', '', chart(thread, series, peak))))));
    const rest = active.length - shown.length;
    document.getElementById('timeline-note').textContent =
        `From 0 to ${amountText(profile.span, 'nanoseconds')}.` +
        (rest ? ` ${rest} quieter threads appear when you choose them above.` : '');
}
