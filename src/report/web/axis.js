// The time axis of the HTML report, and the moments that are marked on it.
/* global MILLISECOND, SECOND, amountText, element, profile, secondsText */
/* exported axisOf, eventLines, placeIn, utcText */
'use strict';

const TICK_PIXELS = 70;
const CAPTION_CHARACTER_PIXELS = 7;
const MOST_MARKS = 200;

// Where `time` lies on `axis`, from 0 to 1.
const placeIn = (axis, time) => (time - axis.from) / (axis.to - axis.from);

// "2026-03-01T04:12:09.120Z", or nothing if the start is unknown.
function utcText(time)
{
    if (profile.time.start === null)
        return '';
    const skipped = profile.time.gaps.reduce((sum, gap) => sum + (gap.at <= time) * gap.length, 0);
    const date = new Date(Math.round((profile.time.start + time + skipped) / MILLISECOND));
    return Number.isNaN(date.getTime()) ? '' : date.toISOString();
}

function lengthText(length)
{
    const units = [ [ 86400, 'days' ], [ 3600, 'h' ], [ 60, 'min' ] ];
    const unit = units.find(([ seconds ]) => length >= 2 * seconds * SECOND);
    return unit ? `${Math.round(length / SECOND / unit[0])} ${unit[1]}` : amountText(length);
}

// The most pressing first.
function marksIn(axis)
{
    const events = profile.time.events.map(
        ({name, from, to}) => ({kind : to > from ? 'episode' : 'trigger', text : name, from, to}));
    const gaps = profile.time.gaps.map(
        ({at, length}) =>
            ({kind : 'gap', text : `${lengthText(length)} left out`, from : at, to : at}));
    return events.concat(gaps)
        .filter(mark => mark.to >= axis.from && mark.from <= axis.to)
        .slice(0, MOST_MARKS);
}

function placed(made, axis, from, to = from)
{
    const [left, right] = [ Math.max(placeIn(axis, from), 0), Math.min(placeIn(axis, to), 1) ];
    made.style.left = `${100 * left}%`;
    if (to > from)
        made.style.width = `${100 * (right - left)}%`;
    return made;
}

// To lay over a chart.
function eventLines(axis)
{
    return marksIn(axis)
        .filter(mark => mark.kind !== 'episode')
        .map(mark => placed(element('span', `line ${mark.kind}`), axis, mark.from));
}

function ticks(axis, pixels)
{
    const least = Math.max((axis.to - axis.from) * TICK_PIXELS / pixels, MILLISECOND);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [ 1, 2, 5, 10 ].find(factor => factor * power >= least);
    const made = [];
    for (let i = 0; i < pixels / TICK_PIXELS + 1; i++) {
        const time = (Math.ceil(axis.from / step) + i) * step;
        const text = `${secondsText(time)} s`;
        if (pixels * (1 - placeIn(axis, time)) >= text.length * CAPTION_CHARACTER_PIXELS)
            made.push(placed(element('span', 'tick', text), axis, time));
    }
    return made;
}

// A caption that would print over another is left out.
function captions(axis, pixels)
{
    const taken = [];
    return marksIn(axis).flatMap(({kind, text, from, to}) => {
        const width = (text.length + 1) * CAPTION_CHARACTER_PIXELS;
        const middle = pixels * placeIn(axis, (from + to) / 2);
        const left = Math.max(0, Math.min(middle - width / 2, pixels - width));
        const made = [ placed(element('span', `mark ${kind}`), axis, from, to) ];
        if (taken.every(other => left >= other.right || left + width <= other.left)) {
            taken.push({left, right : left + width});
            made.push(element('span', `caption ${kind}`, text));
            made[1].style.cssText = `left:${left}px;width:${width}px`;
        }
        return made;
    });
}

function axisOf(axis, pixels)
{
    return {
        ticks : element('div', 'ticks', ...ticks(axis, pixels)),
        captions : element('div', 'captions', ...captions(axis, pixels)),
    };
}
