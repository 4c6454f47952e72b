// The profile inside the HTML report, which html_data.c writes, and the questions that the page
// asks of it. Times are nanoseconds from its start, and a span of them has a `from` and a `to`.
/* global byId, sum */
/* exported CPU, WALL, bucketsOf, isTimed, moduleAt, moduleNames, mostlyIn, profile, shareIn,
   weigh, wholeSpan */
'use strict';

const profile = JSON.parse(byId('profile').textContent);
const wholeSpan = {
    from : 0,
    to : profile.time.length
};
const isTimed = profile.time.resolution !== null;

profile.measures.forEach((measure, index) => Object.assign(measure, {index}));
// Neither exists in a file that has only counts.
const [CPU, WALL] = [ 'cpu', 'wall' ].map(key => profile.measures.find(one => one.key === key));

// A key stands for a thread or a process in the URL. Ids recur on other hosts.
function giveKeys(tasks)
{
    const seen = new Map();
    for (const task of tasks) {
        const count = (seen.get(task.id) || 0) + 1;
        seen.set(task.id, count);
        task.key = `${task.id || 0}${count > 1 ? `-${count}` : ''}`;
    }
}

function unpackThreads()
{
    giveKeys(profile.processes);
    giveKeys(profile.threads);
    profile.deadlocked.forEach(index => { profile.threads[index].isDeadlocked = true; });
    for (const thread of profile.threads)
        Object.assign(thread,
                      {process : profile.processes[thread.process], stacks : [], samples : []});
}

// Each stack is stored as what it adds to the frames that it shares with the one before.
function unpackStacks()
{
    const labelOf = frame => frame < 0 ? profile.elsewhere[-1 - frame][0] : frame;
    let stored = [];
    profile.stacks = profile.stacks.map(([ owner, weights, shared, added, places ], index) => {
        stored = stored.slice(0, shared).concat(added);
        const frames = stored.some(frame => frame < 0) ? stored.map(labelOf) : stored;
        const stack = {index, thread : profile.threads[owner], weights, frames, stored, places};
        stack.thread.stacks.push(stack);
        return stack;
    });
}

function unpackSamples()
{
    for (const row of profile.samples) {
        const stack = profile.stacks[row[2]];
        stack.thread.samples.push({
            start : row[0] * 1000,
            length : row[1] * 1000,
            stack,
            state : profile.time.states[row[3]],
            count : row[4],
            weights : CPU ? profile.measures.map((_, i) => row[5 + i] || 0) : [ row[4] ],
        });
    }
    delete profile.samples;
}

// The module of the frame at `position` in `stack`, or nothing.
function moduleAt(stack, position)
{
    const frame = stack.stored[position];
    return frame < 0 ? profile.elsewhere[-1 - frame][1] : profile.labels[frame].module;
}

function moduleNames(modules)
{
    const names = Array.from(modules).filter(Boolean).sort();
    return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

// The part of a sample or bucket that lies in `span`. What juts out of the recording counts too.
function shareIn({start, length}, span)
{
    const end = span.to < wholeSpan.to ? Math.min(start + length, span.to) : start + length;
    return Math.max(0, end - Math.max(start, span.from)) / length;
}

// A thread's counters of 'cpu' or 'alloc'. The last bucket ends with the recording.
function bucketsOf(thread, series)
{
    return (thread[series] || []).map((amount, i) => {
        const start = i * thread.bucket;
        const length = Math.max(Math.min(thread.bucket, wholeSpan.to - start), thread.bucket / 4);
        return {start, length, amount};
    });
}

function weighSpan(threads, measure, span, weights)
{
    let samples = 0;
    let isSampled = false;
    for (const thread of threads) {
        for (const sample of thread.samples) {
            const share = shareIn(sample, span);
            const weight = share * sample.weights[measure.index];
            weights[sample.stack.index] += weight;
            isSampled = isSampled || share > 0;
            if (weight > 0)
                samples += measure.unit === 'bytes' ? 1 : Math.ceil(share * sample.count);
        }
    }
    return {samples, isSampled};
}

// The stacks of `threads` that have some of `measure`, within `span` unless that is null.
// `weights` goes by a stack's index. With a span, `samples` is how many the weights rest on, and
// `isSampled` whether anything at all is known of that time.
function weigh(threads, measure, span)
{
    const weights = new Float64Array(profile.stacks.length);
    const all = threads.flatMap(thread => thread.stacks);
    const basis = span ? weighSpan(threads, measure, span, weights) : {isSampled : true};
    if (!span)
        all.forEach(stack => { weights[stack.index] = stack.weights[measure.index]; });
    const stacks = all.filter(stack => weights[stack.index] > 0);
    const total = sum(stacks, stack => weights[stack.index]);
    return {threads, measure, span, weights, stacks, total, ...basis};
}

// Where `threads` have most of the weight that is `weighed`, or nothing if they have none.
function mostlyIn(threads, {measure, weights})
{
    const kind = measure === CPU ? 0 : measure === WALL ? 1 : 2;
    const byPlace = new Map();
    let [top, total] = [ null, 0 ];
    for (const stack of threads.flatMap(thread => thread.stacks)) {
        if (!weights[stack.index])
            continue;
        const place = stack.places[kind];
        byPlace.set(place, (byPlace.get(place) || 0) + weights[stack.index]);
        total += weights[stack.index];
        if (top === null || byPlace.get(place) > byPlace.get(top))
            top = place;
    }
    const percent = Math.round(100 * byPlace.get(top) / total);
    return top === null ? '' : `${profile.labels[top].name} (${percent || '<1'}%)`;
}

unpackThreads();
unpackStacks();
unpackSamples();
