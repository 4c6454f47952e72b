// What a search means, and how its result is put, in the SVG and in the HTML report.
/* exported matchedText, percentText, searchNames */
'use strict';

// Matching backtracks, so only a pattern with few choices is sure to finish soon.
function isCheapPattern(text)
{
    const count = pattern => (text.match(pattern) || []).length;
    const [repeats, groups, branches] = [ /[*+?{]/g, /\(/g, /\|/g ].map(count);
    return repeats <= 1 && groups <= 1 && branches <= (repeats ? 3 : 20) &&
           !/\)[*+?{]|\\[1-9k]/.test(text) && text.length <= 200;
}

function compilePattern(text)
{
    // In a name, empty brackets are those of an operator or an array.
    const source = text.replace(/\\.|\(\)|\[\]/g,
                                part => part[0] === '\\' ? part : `\\${part[0]}\\${part[1]}`);
    try {
        return /[\\^$.*+?|[{(]/.test(text) ? new RegExp(source, 'i') : null;
    } catch (error) {
        return null;
    }
}

// Which of `names` match. Names are full of brackets and stars, so `text` is a regular expression
// only if no name contains it. A costly one that the user has not typed is held back.
function searchNames(text, names, isTyped)
{
    const lower = text.toLowerCase();
    const matches = names.map(name => name.toLowerCase().includes(lower));
    const pattern = matches.includes(true) ? null : compilePattern(text);
    if (!pattern)
        return {matches};
    if (!isTyped && !isCheapPattern(text))
        return {matches, isHeld : true};
    return {matches : names.map(name => name !== '' && pattern.test(name)), isPattern : true};
}

function percentText(part, whole)
{
    if (!(whole > 0))
        return '-';
    const percent = 100 * part / whole;
    return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

function matchedText(found, part, whole)
{
    if (!part)
        return 'no match';
    return `${percentText(part, whole)} matched${found.isPattern ? ' as a pattern' : ''}`;
}
