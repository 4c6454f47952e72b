// Numbers as people read them, and elements made from text, for the HTML report.
/* exported MILLISECOND, SECOND, amountText, button, byId, clamp, countText, element, secondsText,
   spanText, sum, svgElement */
'use strict';

const MILLISECOND = 1e6;
const SECOND = 1e9;

const byId = id => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function sum(items, valueOf = item => item)
{
    return items.reduce((total, item) => total + valueOf(item), 0);
}

function countText(count, noun)
{
    return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

function amountText(amount, unit = 'nanoseconds')
{
    if (unit === 'samples')
        return countText(amount, 'sample');
    if (unit !== 'bytes' && unit !== 'nanoseconds')
        return `${Math.round(amount).toLocaleString('en')} ${unit}`;
    const [step, names] = unit === 'bytes' ? [ 1024, [ 'B', 'KiB', 'MiB', 'GiB', 'TiB' ] ]
                                           : [ 1000, [ 'ns', 'us', 'ms', 's' ] ];
    let power = 0;
    for (; amount >= step && power < names.length - 1; power++)
        amount /= step;
    return amount ? `${amount.toFixed(power && amount < 100 ? 1 : 0)} ${names[power]}` : '0';
}

// "6.02": to the millisecond, and without a unit.
function secondsText(time)
{
    return String(Math.round(time / MILLISECOND) / 1000);
}

function spanText({from, to})
{
    return `${secondsText(from)} s to ${secondsText(to)} s`;
}

// Text is only ever set as text, so no name can become markup.
function element(tag, className, ...children)
{
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}

function button(className, text, action)
{
    const made = element('button', className, text);
    made.type = 'button';
    made.addEventListener('click', action);
    return made;
}

function svgElement(tag, attributes)
{
    const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes))
        made.setAttribute(name, value);
    return made;
}
