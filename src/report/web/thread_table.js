// The tables at the top of the HTML report. Those of the whole recording are in the markup, one
// set for each weight. Those of a span are made here, and take the same room.
/* global CPU, SECOND, WALL, amountText, bucketsOf, countText, element, mostlyIn, percentText,
   profile, shareIn, spanText, sum, weigh */
/* exported drawThreadTables */
'use strict';

// The counters are read too seldom to tell anything of a span of less than two buckets.
function allocationText(threads, span)
{
    const counted = threads.filter(thread => thread.counted);
    const length = span.to - span.from;
    if (!counted.length || counted.some(thread => thread.alloc && length < 2 * thread.bucket))
        return '-';
    const buckets = counted.flatMap(thread => bucketsOf(thread, 'alloc'));
    const bytes = sum(buckets, bucket => bucket.amount * shareIn(bucket, span));
    return amountText(bytes * SECOND / length, 'bytes');
}

function weightOf(threads, {weights})
{
    return sum(threads, thread => sum(thread.stacks, stack => weights[stack.index]));
}

// The sites of a thread without any such bytes may never have been sampled.
function siteBytesText(threads, weighed)
{
    const hasSites = thread => thread.stacks.some(stack => stack.weights[weighed.measure.index]);
    return threads.some(hasSites) ? amountText(weightOf(threads, weighed), 'bytes') : '-';
}

// A row has its `threads`, and the `task` that it is about or else a `name`.
function spanColumns(kind, {span, measure, cpu, wall, shown})
{
    const isBytes = measure.unit === 'bytes';
    const id = task => task && task.id !== null ? String(task.id) : '';
    const cores = threads =>
        Math.min(weightOf(threads, cpu) / (span.to - span.from), threads.length);
    const isThreads = kind === 'thread';
    const where = threads => mostlyIn(threads, shown) || (isBytes ? '' : mostlyIn(threads, wall));
    return [
        isThreads && profile.processes.length &&
            [ 'PID', 'number', row => id(row.task && row.task.process) ],
        [ isThreads ? 'TID' : 'PID', 'number', row => id(row.task) ],
        [ kind.toUpperCase(), '', row => row.task ? row.task.name || '' : row.name ],
        profile.isForeign
            ? [ 'SHARE', 'number', row => percentText(weightOf(row.threads, shown), shown.total) ]
            : [ 'CPU', 'number', row => percentText(cores(row.threads), 1) ],
        isBytes &&
            [
                measure.key === 'leak' ? 'LIVE' : 'ALLOCATED', 'number',
                row => siteBytesText(row.threads, shown)
            ],
        !isBytes && profile.threads.some(thread => thread.counted) &&
            [ 'ALLOC/s', 'number', row => allocationText(row.threads, span) ],
        [ `MOSTLY IN, ${spanText(span)}`, '', row => where(row.threads) ],
    ].filter(Boolean);
}

// At most `lines` rows for those of `groups` that were sampled, the chosen and deadlocked first.
function spanRows(kind, groups, lines, {task, measure, cpu, wall, shown})
{
    const urgency = row => 2 * (row.task === task) + Boolean(row.task.isDeadlocked);
    const ranked = measure.unit === 'bytes' ? shown : cpu;
    const rows =
        groups.filter(({threads}) => weightOf(threads, wall) + weightOf(threads, ranked) > 0)
            .map(group => ({...group, rank : weightOf(group.threads, ranked)}))
            .sort((a, b) => urgency(b) - urgency(a) || b.rank - a.rank);
    if (rows.length <= lines)
        return rows;
    const rest = rows.splice(lines - 1);
    return rows.concat({
        name : kind === 'thread' ? countText(rest.length, 'more thread')
                                 : `${rest.length.toLocaleString('en')} more processes`,
        threads : rest.flatMap(row => row.threads),
        rank : sum(rest, row => row.rank),
    });
}

function spanTable(kind, groups, whole, figures)
{
    const columns = spanColumns(kind, figures);
    const rows = spanRows(kind, groups, whole.rows.length - 1, figures);
    const table = element(
        'table', whole.className,
        element('tr', '', ...columns.map(([ title, style ]) => element('th', style, title))),
        ...rows.map(
            row => element('tr', row.rank || row.threads.some(one => one.isDeadlocked) ? '' : 'dim',
                           ...columns.map(([, style, text ]) => element('td', style, text(row))))));
    table.style.setProperty('--columns', columns.length);
    return rows.length
               ? table
               : element('p', 'dim', `No ${kind} was sampled from ${spanText(figures.span)}.`);
}

function spanTables(whole, {measure, task}, span)
{
    const [cpu, wall] = [ CPU, WALL ].map(one => weigh(profile.threads, one || measure, span));
    const shown = [ cpu, wall ][measure.index] || weigh(profile.threads, measure, span);
    const figures = {span, measure, task, cpu, wall, shown};
    const processes = new Map(profile.processes.map(task => [task, {task, threads : []}]));
    for (const thread of profile.threads.filter(thread => thread.process))
        processes.get(thread.process).threads.push(thread);
    const threads = profile.threads.map(task => ({task, threads : [ task ]}));
    return Array.from(whole.children, table => table.className === 'threads'
                                                   ? spanTable('thread', threads, table, figures)
                                                   : spanTable('process', [...processes.values() ],
                                                               table, figures));
}

function drawThreadTables(view, span)
{
    for (const block of document.querySelectorAll('[data-measure]'))
        block.hidden = Number(block.dataset.measure) !== view.measure.index;
    for (const whole of document.querySelectorAll('.whole')) {
        whole.classList.toggle('covered', span !== null);
        whole.parentNode.replaceChildren(whole);
        if (span && !whole.closest('[hidden]'))
            whole.after(element('div', 'in-span', ...spanTables(whole, view, span)));
    }
}
