// Text that fits a width. SVG neither wraps nor cuts it.
/* exported fitText, wrapText */
'use strict';

const LONGEST_LINE = 1000; // in characters

// The largest count up to `most` that `fits`, or 0.
function largestFitting(most, fits)
{
    let low = 0;
    while (low < most) {
        const middle = Math.ceil((low + most) / 2);
        if (fits(middle))
            low = middle;
        else
            most = middle - 1;
    }
    return low;
}

function fitsIn(element, text, width)
{
    element.textContent = text;
    return element.getComputedTextLength() <= width;
}

// Cuts `text`, and keeps `ending`.
function fitText(element, width, text, ending = '')
{
    if (text.length <= LONGEST_LINE && fitsIn(element, text + ending, width))
        return;
    const cut = length => `${text.slice(0, length)}..${ending}`;
    element.textContent = cut(largestFitting(Math.min(text.length, LONGEST_LINE),
                                             length => fitsIn(element, cut(length), width)));
}

// Breaks `text` at spaces, and returns the number of lines.
function wrapText(element, width, text, lineHeight)
{
    const words = text.match(/\S+\s*/g) || [];
    element.replaceChildren();
    while (words.length) {
        const line = document.createElementNS(element.namespaceURI, 'tspan');
        line.setAttribute('x', element.getAttribute('x'));
        line.setAttribute('dy', element.children.length ? lineHeight : 0);
        element.append(line);
        const count = largestFitting(words.length,
                                     count => fitsIn(line, words.slice(0, count).join(''), width));
        fitText(line, width, words.splice(0, count || 1).join(''));
    }
    return element.children.length;
}
