// The controls of the HTML report. Each changes the view, and all else is drawn from that alone.
/* global CPU, CallTree, FlameGraph, FunctionTable, SpanChooser, Timeline, ViewHistory, WALL,
   button, byId, drawThreadTables, element, keepInPlace, matchedText, profile, searchNames,
   spanNote, spanText, sum, weigh */
'use strict';

const LONGEST_NAME = 80; // in a sentence

const systemIsDark = window.matchMedia('(prefers-color-scheme: dark)');
const tasks = [ null, ...profile.processes, ...profile.threads ];
const views = new ViewHistory(render);
const graph = new FlameGraph({zoom, showCallers});
const timeline = new Timeline(toggleThread);
const spanChooser = new SpanChooser(changeBeside);
const functionTable = new FunctionTable({showCallers, sortBy : sort => views.change({sort})});

// Keeps the last result of `work`, and does it again only for other arguments.
function cached(work)
{
    let last = null;
    return (...inputs) => {
        if (!last || inputs.some((input, i) => input !== last.inputs[i]))
            last = {inputs, result : work(...inputs)};
        return last.result;
    };
}

const threadsOf = cached(
    task => profile.threads.filter(thread => !task || task === thread || task === thread.process));
const weighedBy = cached(weigh);
const treeOf = cached((weighed, callers, reverse, byThread) =>
                          new CallTree(weighed, {callers, reverse, byThread}));

// By label. Threads, processes and places of waiting have labels too, but are in no stack.
const frameNames = cached(() => {
    const names = profile.labels.map(() => '');
    for (const stack of profile.stacks)
        stack.frames.forEach(label => { names[label] = profile.labels[label].name; });
    return names;
});

const searchFor = cached((text, isTyped) => {
    if (!text)
        return {matches : null, isMatched : null};
    const found = searchNames(text, frameNames(), isTyped);
    const isMatched = new Uint8Array(profile.stacks.length);
    for (const stack of profile.stacks)
        isMatched[stack.index] = stack.frames.some(label => found.matches[label]);
    return {...found, isMatched};
});

const titleOf = task => task.title || profile.labels[task.label].name;

function shortName(label)
{
    const {name} = profile.labels[label];
    return name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 2)}..` : name;
}

// Why the graph is empty.
function emptiness({weighed, callers})
{
    const {threads, measure, span, total, isSampled} = weighed;
    const {task} = views.view;
    const scope = (task ? ` of ${titleOf(task)}` : '') + (span ? ` from ${spanText(span)}` : '');
    if (!isSampled)
        return element('p', 'notice', `There is no sample${scope}.`);
    if (total > 0)
        return element('p', 'notice',
                       `${shortName(callers)} has none of the ${measure.name}${scope}. `,
                       button('link', 'Show all functions', () => views.change({callers : null})));
    const waits = measure === CPU && weigh(threads, WALL, span).total > 0;
    return element('p', 'notice', `No sample${scope} has any ${measure.name}. `,
                   waits ? button('link', 'Show the waits', () => views.change({measure : WALL}))
                         : '');
}

const drawGraph = cached((tree, zoom, inverted, deep) => {
    const {measure, span} = tree.weighed;
    const subject = tree.callers !== null ? `Callers of ${shortName(tree.callers)}`
                    : tree.reverse ? 'Innermost functions and their callers'
                                   : 'Flame graph';
    byId('graph-title').textContent =
        `${subject}, by ${measure.name}${span ? `, ${spanText(span)}` : ''}`;
    byId('graph-section').classList.toggle('inverted', inverted);
    graph.show(tree, {zoom, inverted, deep}, () => emptiness(tree));
});

const drawMatches = cached((weighed, found) => {
    const {stacks, weights, total} = weighed;
    const weight =
        found.matches && sum(stacks, ({index}) => found.isMatched[index] * weights[index]);
    byId('matched').textContent = found.isHeld             ? 'Enter runs this pattern'
                                  : found.matches && total ? matchedText(found, weight, total)
                                                           : '';
    graph.highlight(found.matches || []);
});

const drawTimeline = cached((threads, measure, axis, isMatched) =>
                                timeline.show(threads, {measure, axis}, isMatched));
const drawTables = cached((measure, task, span) => drawThreadTables({measure, task}, span));
const drawFunctions = cached((...inputs) => functionTable.show(...inputs));
const drawSpanNote = cached(weighed => byId('span-note').replaceChildren(...spanNote(weighed)));

function drawControls(view)
{
    byId('measure').selectedIndex = view.measure.index;
    byId('threads').selectedIndex = tasks.indexOf(view.task);
    byId('view').value = view.reverse || view.callers !== null ? 'callers' : 'calls';
    byId('by-thread').checked = view.byThread;
    byId('by-thread').disabled = view.callers !== null;
    byId('inverted').checked = view.inverted;
    if (byId('search').value !== view.search)
        byId('search').value = view.search;
    document.documentElement.classList.toggle('dark', isDark(view));
}

function isDark({theme})
{
    return theme ? theme === 'dark' : systemIsDark.matches;
}

function render(view)
{
    const span = view.measure.isTimed ? view.span : null;
    const weighed = weighedBy(threadsOf(view.task), view.measure, span);
    const found = searchFor(view.search, view.isTyped);
    const width = document.body.clientWidth;
    drawControls(view);
    drawTables(view.measure, view.task, span);
    drawTimeline(weighed.threads, view.measure, view.axis, found.isMatched, width);
    spanChooser.show(view);
    drawSpanNote(weighed);
    drawGraph(treeOf(weighed, view.callers, view.reverse, view.byThread), view.zoom, view.inverted,
              view.deep, width);
    drawMatches(weighed, found);
    drawFunctions(weighed, found.matches, view.sort);
}

// What is above `anchor` may grow or shrink.
function changeBeside(anchor, changes, gesture)
{
    keepInPlace(() => anchor, () => views.change(changes, gesture));
}

function zoom(node)
{
    keepInPlace(() => graph.boxOf(node), () => views.change({zoom : node.path()}));
    graph.focus({preventScroll : true});
}

function showCallers(label)
{
    views.change({callers : label, zoom : []});
    graph.focus();
}

function toggleThread(thread)
{
    changeBeside(byId('lanes-section'), {task : views.view.task === thread ? null : thread});
    byId('lanes').firstChild.focus({preventScroll : true});
}

function setByThread(byThread)
{
    const tree = new CallTree(graph.tree.weighed, {...views.view, byThread});
    views.change({byThread, zoom : tree.pathLike(graph.zoomed)});
}

function reset()
{
    views.change({callers : null, zoom : [], search : '', span : null, axis : null, deep : false});
}

function fillControls()
{
    for (const measure of profile.measures)
        byId('measure').add(
            Object.assign(new Option(measure.name), {disabled : !measure.isOffered}));
    for (const task of tasks)
        byId('threads').add(new Option(task ? titleOf(task) : 'All'));
}

function pressAnywhere(event)
{
    if (event.key === '/' && event.target !== byId('search')) {
        event.preventDefault();
        byId('search').focus();
    } else if (event.key === 'Escape' && !spanChooser.cancel()) {
        reset();
        graph.focus();
    }
}

function listen()
{
    const on = (id, type, action) => byId(id).addEventListener(type, event => action(event.target));
    const search = input => views.change({search : input.value, isTyped : true}, 'search');
    on('measure', 'change',
       ({selectedIndex}) => views.change({measure : profile.measures[selectedIndex]}));
    on('threads', 'change', ({selectedIndex}) => views.change({task : tasks[selectedIndex]}));
    on('view', 'change',
       ({value}) => views.change({reverse : value === 'callers', callers : null, zoom : []}));
    on('by-thread', 'change', ({checked}) => setByThread(checked));
    on('inverted', 'change', ({checked}) => views.change({inverted : checked}));
    on('search', 'input', search);
    on('reset', 'click', reset);
    on('theme', 'click', () => views.change({theme : isDark(views.view) ? 'light' : 'dark'}));
    on('deeper', 'click',
       () => keepInPlace(() => graph.boxOf(graph.zoomed),
                         () => views.change({deep : !views.view.deep})));
    byId('controls').addEventListener('submit', event => {
        event.preventDefault();
        search(byId('search'));
    });
    document.addEventListener('keydown', pressAnywhere);
    window.addEventListener('resize', () => render(views.view));
    window.addEventListener('pageshow', () => render(views.view));
    systemIsDark.addEventListener('change', () => drawControls(views.view));
}

fillControls();
listen();
views.load();
