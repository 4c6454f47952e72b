// The view, which is all that the user has chosen, and its home in the URL's fragment. A fragment
// may come from anyone: what does not fit the profile is ignored.
/* global MILLISECOND, SECOND, isTimed, profile, secondsText, wholeSpan */
/* exported ViewHistory, makeSpan */
'use strict';

const LONGEST_SEARCH = 1000;
const SORT_KEYS = [ 'self', 'total', 'name', 'module' ];
const FLAGS = {
    reverse : 'reverse',
    byThread : 'by-thread',
    inverted : 'inverted',
    deep : 'deep',
};

// Whole milliseconds within the recording. Null for none of it, and for all.
function makeSpan(from, to)
{
    const round = time => Math.round(time / MILLISECOND) * MILLISECOND;
    from = Math.max(round(from), 0);
    to = round(to) >= round(wholeSpan.to) ? wholeSpan.to : round(to);
    return isTimed && from < round(to) && (from > 0 || to < wholeSpan.to) ? {from, to} : null;
}

function parseSpan(from, to)
{
    const time = (text, otherwise) => /^\d{1,12}(\.\d{1,9})?$/.test(text) ? Number(text) * SECOND
                                      : text                              ? NaN
                                                                          : otherwise;
    return makeSpan(time(from, 0), time(to, wholeSpan.to));
}

// glibc and the kernel have functions of the same name.
const markedName = label => label.kernel ? `${label.name}_[k]` : label.name;

function parseView(fragment)
{
    const fields = new URLSearchParams(fragment.slice(1));
    const field = name => fields.get(name) || '';
    const withKey = (items, name) => items.find(item => item.key === field(name)) || null;
    const callers = profile.labels.findIndex(label => markedName(label) === field('callers'));
    const view = {
        measure : withKey(profile.measures.filter(measure => measure.isOffered), 'weight') ||
                      profile.measures[profile.measure],
        task : withKey(profile.threads, 'thread') || withKey(profile.processes, 'process'),
        span : parseSpan(field('from'), field('to')),
        axis : parseSpan(field('axis-from'), field('axis-to')),
        callers : callers < 0 ? null : callers,
        zoom : field('zoom').split('.').filter(step => /^\d+$/.test(step)).map(Number),
        search : field('search').slice(0, LONGEST_SEARCH),
        sort : SORT_KEYS.includes(field('sort').replace(/^-/, '')) ? field('sort') : '-self',
        theme : [ 'light', 'dark' ].includes(field('theme')) ? field('theme') : '',
    };
    for (const [flag, name] of Object.entries(FLAGS))
        view[flag] = /^[01]$/.test(field(name)) ? field(name) === '1' : Boolean(profile[flag]);
    return view;
}

function viewFields(view)
{
    const edge = (span, end) => span ? secondsText(span[end]) : '';
    const fields = {
        weight : view.measure.key,
        thread : profile.threads.includes(view.task) ? view.task.key : '',
        process : profile.processes.includes(view.task) ? view.task.key : '',
        from : edge(view.span, 'from'),
        to : edge(view.span, 'to'),
        'axis-from' : edge(view.axis, 'from'),
        'axis-to' : edge(view.axis, 'to'),
        callers : view.callers === null ? '' : markedName(profile.labels[view.callers]),
        search : view.search,
        sort : view.sort,
        theme : view.theme,
        zoom : view.zoom.join('.'),
    };
    for (const [flag, name] of Object.entries(FLAGS))
        fields[name] = view[flag] ? '1' : '0';
    return fields;
}

// Only what differs from the view that the page opens with.
function formatView(view)
{
    const usual = viewFields(parseView(''));
    const fields =
        Object.entries(viewFields(view)).filter(([ name, text ]) => text !== usual[name]);
    return `#${new URLSearchParams(fields)}`;
}

// Calls `render` with the view whenever that changes, by the page's doing or the browser's.
class ViewHistory
{
    constructor(render)
    {
        this.render = render;
        window.addEventListener('popstate', () => this.load());
    }

    load()
    {
        clearTimeout(this.retry);
        this.gesture = null;
        this.view = parseView(location.hash);
        // A link cannot set the state of an entry, so that tells a search that was typed here.
        this.view.isTyped = Boolean(history.state && history.state.isTyped);
        this.render(this.view);
    }

    // Changes in a row with the same `gesture`, such as typing, are one step for Back.
    change(changes, gesture = null)
    {
        const before = formatView(this.view);
        this.view = {...this.view, ...changes};
        const isNew = formatView(this.view) !== before;
        this.save(isNew && (gesture === null || gesture !== this.gesture));
        if (isNew)
            this.gesture = gesture;
        this.render(this.view);
    }

    // Browsers refuse changes that come too fast, and all of them in a sandboxed frame.
    save(isNewEntry, tries = 12)
    {
        const fragment = formatView(this.view);
        clearTimeout(this.retry);
        try {
            history[isNewEntry ? 'pushState' : 'replaceState']({isTyped : this.view.isTyped}, '',
                                                               fragment);
        } catch (error) {
            if (error.name !== 'SecurityError')
                throw error;
        }
        if ((location.hash || '#') !== fragment && tries)
            this.retry = setTimeout(() => this.save(isNewEntry, tries - 1), 1000);
    }
}
