// The controls of the HTML report, and its table of functions.
/* global FlameGraph, CallNode, amountText, drawTimeline, element, functionTotals, nameMatcher,
   percentText, profile, sum */
'use strict';

const FUNCTION_ROWS = 30;
const byId = id => document.getElementById(id);
const graph = new FlameGraph(byId('graph'), byId('details'), showCallers);
const state = {
    callee : null,
    sort : {key : 'self', descending : true},
    rows : FUNCTION_ROWS,
};

function chosenThreads()
{
    const [kind, index] = byId('threads').value.split(' ');
    return profile.threads.map((thread, i) =>
                                   kind === 'all' ||
                                   Number(index) === (kind === 'thread' ? i : thread.process));
}

function pathOf(stack)
{
    const weight = stack.weights[state.measure];
    if (state.callee !== null)
        return {
            weight,
            frames : stack.frames.slice(0, stack.frames.lastIndexOf(state.callee) + 1).reverse()
        };
    const thread = profile.threads[stack.thread];
    const roots = [ thread.process, byId('by-thread').checked ? thread.label : null ];
    const frames = byId('view').value === 'callers' ? stack.frames.slice().reverse() : stack.frames;
    return {weight, frames : roots.filter(label => label !== null).concat(frames)};
}

function drawGraph()
{
    const measure = profile.measures[state.measure];
    const subject = state.callee !== null ? `Callers of ${profile.labels[state.callee].name}`
                    : byId('view').value === 'callers' ? 'Innermost functions and their callers'
                                                       : 'Flame graph';
    byId('graph-title').textContent = `${subject}, by ${measure.name}`;
    const root =
        new CallNode(null, null, state.stacks.map(pathOf).filter(path => path.frames.length));
    graph.show(root, state.total, measure, byId('inverted').checked);
}

function functionRow(row)
{
    const unit = profile.measures[state.measure].unit;
    const figure = weight =>
        element('td', 'number', element('span', 'dim', amountText(weight, unit)),
                element('span', 'share', percentText(weight, state.total)));
    const name = element('button', '', row.name);
    name.addEventListener('click', () => showCallers(row.label));
    return element('tr', '', figure(row.self), figure(row.total), element('td', '', name),
                   element('td', 'dim', row.module));
}

function drawFunctions()
{
    const {key, descending} = state.sort;
    const rows = state.functions.filter(row => !byId('search').value || state.matches[row.label]);
    rows.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (descending ? -1 : 1) ||
                        b.total - a.total);
    byId('functions').tBodies[0].replaceChildren(...rows.slice(0, state.rows).map(functionRow));
    for (const heading of byId('functions').tHead.rows[0].cells) {
        const order = descending ? 'descending' : 'ascending';
        heading.setAttribute('aria-sort', heading.dataset.key === key ? order : 'none');
    }
    byId('more').hidden = rows.length <= state.rows;
    byId('more').textContent = `Show more of ${rows.length.toLocaleString('en')}`;
}

function search()
{
    const text = byId('search').value;
    const matches = nameMatcher(text);
    state.matches = text ? profile.labels.map(label => matches(label.name)) : [];
    const matched = state.stacks.filter(stack => stack.frames.some(label => state.matches[label]));
    const weight = sum(matched, stack => stack.weights[state.measure]);
    byId('matched').textContent = text ? `${percentText(weight, state.total)} matched` : '';
    graph.highlight(state.matches);
    drawFunctions();
}

function selectStacks()
{
    const chosen = chosenThreads();
    state.measure = Number(byId('measure').value);
    state.stacks =
        profile.stacks.filter(stack => chosen[stack.thread] && stack.weights[state.measure] > 0);
    state.total = sum(state.stacks, stack => stack.weights[state.measure]);
    state.functions = functionTotals(state.stacks, state.measure);
    drawGraph();
    drawTimeline(profile.threads.filter((_, i) => chosen[i]));
    search();
}

function showCallers(label)
{
    state.callee = label;
    byId('view').value = 'callers';
    drawGraph();
    graph.focus();
}

function reset()
{
    if (state.callee !== null)
        byId('view').value = 'calls';
    state.callee = null;
    byId('search').value = '';
    drawGraph();
    search();
}

function fillControls()
{
    profile.measures.forEach((measure, i) => {
        const option = new Option(measure.name, i, false, i === profile.measure);
        option.disabled = measure.empty && i !== profile.measure;
        byId('measure').add(option);
    });
    const threads = byId('threads');
    threads.add(new Option('All', 'all'));
    for (const label of new Set(profile.threads.map(thread => thread.process))) {
        if (label !== null)
            threads.add(new Option(profile.labels[label].name, `process ${label}`));
    }
    profile.threads.forEach((thread, i) => threads.add(new Option(thread.name, `thread ${i}`)));
    byId('view').value = profile.reverse ? 'callers' : 'calls';
    byId('by-thread').checked = profile.byThread;
    byId('inverted').checked = profile.inverted;
}

function sortBy(key)
{
    const isFigure = key === 'self' || key === 'total';
    state.sort = {key, descending : key === state.sort.key ? !state.sort.descending : isFigure};
    drawFunctions();
}

function listen()
{
    const on = (id, type, action) => byId(id).addEventListener(type, action);
    on('controls', 'submit', event => event.preventDefault());
    on('measure', 'change', selectStacks);
    on('threads', 'change', selectStacks);
    on('by-thread', 'change', drawGraph);
    on('inverted', 'change', drawGraph);
    on('view', 'change', () => {
        state.callee = null;
        drawGraph();
    });
    on('search', 'input', search);
    on('reset', 'click', reset);
    on('theme', 'click', () => document.documentElement.classList.toggle('dark'));
    on('more', 'click', () => {
        state.rows += 10 * FUNCTION_ROWS;
        drawFunctions();
    });
    for (const heading of byId('functions').tHead.rows[0].cells)
        heading.addEventListener('click', () => sortBy(heading.dataset.key));
    document.addEventListener('keydown', event => {
        if (event.key === '/' && event.target !== byId('search')) {
            event.preventDefault();
            byId('search').focus();
        } else if (event.key === 'Escape') {
            reset();
            graph.focus();
        }
    });
}

function followSystemTheme()
{
    const dark = window.matchMedia('(prefers-color-scheme: dark)');
    const follow = () => document.documentElement.classList.toggle('dark', dark.matches);
    dark.addEventListener('change', follow);
    follow();
}

followSystemTheme();
fillControls();
listen();
selectStacks();
