// The share of an SVG flame graph that a search matches.
/* global matchedText, percentText, searchNames */
/* exported searchGraph */
'use strict';

function metadataLines(id)
{
    return document.getElementById(id).textContent.split('\n').slice(0, -1);
}

// The stretches in which a frame that is too narrow to draw matches. svg.c describes the lines.
function narrowMatches(matches)
{
    const found = [];
    let firstMatch = Infinity;
    for (const line of metadataLines('narrow-paths')) {
        const fields = line.split(' ').map(Number);
        const [start, share, shared] = fields;
        if (firstMatch >= shared) {
            const index = fields.slice(3).findIndex(name => matches[name]);
            firstMatch = index < 0 ? Infinity : shared + index;
        }
        if (firstMatch < Infinity)
            found.push({start, share});
    }
    return found;
}

// A match within another match counts once.
function coveredShare(stretches)
{
    let covered = 0;
    let end = 0;
    for (const {start, share} of stretches.slice().sort((a, b) => a.start - b.start)) {
        covered += Math.max(0, start + share - Math.max(start, end));
        end = Math.max(end, start + share);
    }
    return covered;
}

// Those of `boxes` that match, and the result in words.
function searchGraph(text, boxes)
{
    const narrowNames = metadataLines('narrow-names');
    const found = searchNames(text, narrowNames.concat(boxes.map(box => box.name)), true);
    const drawn = boxes.filter((_, i) => found.matches[narrowNames.length + i]);
    const share = coveredShare(drawn.concat(narrowMatches(found.matches)));
    const unseen = share - coveredShare(drawn);
    const rest = unseen > share / 100 ? `, ${percentText(unseen, 1)} too narrow to draw` : '';
    return {drawn, result : matchedText(found, share, 1) + rest};
}
