// What a search means, in the SVG and in the HTML report.
/* exported nameMatcher */
'use strict';

// Names are full of brackets, so a query matches as plain text as well as a regular expression.
function nameMatcher(text)
{
    const contains = name => name.toLowerCase().includes(text.toLowerCase());
    try {
        const pattern = new RegExp(text, 'i');
        return name => contains(name) || pattern.test(name);
    } catch (error) {
        return contains;
    }
}
