#include "profile/merge.h"

#include "profile/fields.h"
#include "profile/wait_totals.h"

/** Numbers records by a key of words. What is interned takes part by its address. */
struct numbering {
    VEC(uint64_t) words;
    VEC(size_t) ends;
    struct hash_index index;
};

typedef VEC(uint64_t) key_words;

struct merger {
    struct profile *into;
    struct numbering processes, threads, modules, locations, deadlocks, warnings;
    key_words key;
    /* Where the records of the part being merged have gone. */
    uint32_t *new_process, *new_thread, *new_module, *new_location, *new_stack;
    const struct catalog *catalog; /* that new_module and new_location are for */
    const struct profile *moment;  /* see profile_merge_around() */
    bool is_past_moment;
};

struct lookup {
    const struct numbering *numbering;
    const key_words *key;
};

static bool key_matches(const void *opaque, uint32_t position)
{
    const struct lookup *lookup = opaque;
    const struct numbering *numbering = lookup->numbering;
    size_t first = position ? numbering->ends.items[position - 1] : 0;
    return numbering->ends.items[position] - first == lookup->key->count &&
           memcmp(&numbering->words.items[first], lookup->key->items,
                  lookup->key->count * sizeof(uint64_t)) == 0;
}

/** The number of the key built so far, which is then cleared. A new key gets the next number. */
static uint32_t number_key(struct numbering *numbering, key_words *key)
{
    uint64_t hash = hash_bytes(0, key->items, key->count * sizeof(uint64_t));
    struct lookup lookup = {numbering, key};
    uint32_t number = hash_index_find(&numbering->index, hash, key_matches, &lookup);
    if (number == HASH_NONE) {
        number = numbering->ends.count;
        VEC_APPEND(&numbering->words, key->items, key->count);
        VEC_PUSH(&numbering->ends, numbering->words.count);
        hash_index_add(&numbering->index, hash, number);
    }
    key->count = 0;
    return number;
}

static void key_number(struct merger *merger, uint64_t number)
{
    VEC_PUSH(&merger->key, number);
}

static void key_text(struct merger *merger, const char *text)
{
    key_number(merger, (uintptr_t)profile_intern(merger->into, text));
}

static uint32_t translate(const uint32_t *new_index, uint32_t index)
{
    return index == PROFILE_NONE ? PROFILE_NONE : new_index[index];
}

static void merge_number(int64_t *into, int64_t value, enum field_merge rule)
{
    if (rule == MERGE_SUM)
        profile_accumulate(into, value);
    else if (rule == MERGE_LAST || !profile_known(*into) || (rule == MERGE_MAX && value > *into))
        *into = value;
}

static void merge_field(struct profile *profile, const struct field *field, void *into,
                        const void *from)
{
    bool replaces = field->merge == MERGE_LAST;
    switch (field->type) {
    case FIELD_NUMBER:
        merge_number(&FIELD_OF(int64_t, into, field), FIELD_OF(int64_t, from, field), field->merge);
        break;
    case FIELD_TEXT:
        if (replaces || !FIELD_OF(const char *, into, field))
            FIELD_OF(const char *, into, field) =
                profile_intern(profile, FIELD_OF(const char *, from, field));
        break;
    case FIELD_FINDING:
        if (replaces || !FIELD_OF(const struct finding *, into, field))
            FIELD_OF(const struct finding *, into, field) =
                profile_intern_finding(profile, FIELD_OF(const struct finding *, from, field));
        break;
    case FIELD_STATE:
        if (replaces || !FIELD_OF(enum thread_state, into, field))
            FIELD_OF(enum thread_state, into, field) = FIELD_OF(enum thread_state, from, field);
        break;
    default: /* The other types are only ever merged by hand. */
        break;
    }
}

static void merge_fields(struct profile *profile, const struct field *fields, void *into,
                         const void *from)
{
    for (const struct field *field = fields; field->number; field++) {
        if (field->merge != MERGE_BY_HAND)
            merge_field(profile, field, into, from);
    }
}

/**
 * Add @added_ns, the system time within @added_cpu_ns, to *@system_ns, that within @cpu_ns. The sum
 * is unknown if it would pass off more than a tenth of the CPU time as user time.
 */
static void merge_system_time(int64_t *system_ns, int64_t cpu_ns, int64_t added_ns,
                              int64_t added_cpu_ns)
{
    double before = (double)MAX(cpu_ns, 0), added = (double)MAX(added_cpu_ns, 0);
    double unsplit =
        (profile_known(*system_ns) ? 0 : before) + (profile_known(added_ns) ? 0 : added);
    if (unsplit > (before + added) / 10)
        *system_ns = PROFILE_UNKNOWN;
    else
        profile_accumulate(system_ns, added_ns);
}

/** Where the time @offset_ns into the part @from lies in the merge. */
static int64_t move_time(const struct merger *merger, const struct profile *from, int64_t offset_ns)
{
    if (!profile_known(from->start_time_ns))
        return offset_ns;
    return profile_offset_of(merger->into, profile_time_of_day(from, offset_ns));
}

static uint32_t merge_process(struct merger *merger, const struct profile *from,
                              struct profile_process moved)
{
    struct profile *into = merger->into;
    const struct profile_process *process = &moved;
    /* The files of earlier releases do not say, but it was seen within their time. */
    int64_t end_ns = profile_known(moved.last_seen_ns) ? moved.last_seen_ns : from->duration_ns;
    moved.first_seen_ns = move_time(merger, from, MAX(moved.first_seen_ns, 0));
    moved.last_seen_ns = move_time(merger, from, MAX(end_ns, 0));
    key_text(merger, process->host);
    key_number(merger, process->pid);
    key_number(merger, process->start_ticks);
    uint32_t index = number_key(&merger->processes, &merger->key);
    if (index == into->processes.count)
        profile_add_process(into);
    if (merger->is_past_moment) {
        moved.locks_checked = into->processes.items[index].locks_checked;
        moved.locks_unchecked = into->processes.items[index].locks_unchecked;
    }
    merge_fields(into, process_fields, &into->processes.items[index], process);
    return index;
}

/** A part's last bucket ends with the part, or it would add to the time of the next. */
static void merge_timeline(const struct merger *merger, struct timeline *into,
                           const struct profile *part, const struct timeline *from)
{
    for (int series = 0; series < TIMELINE_SERIES_COUNT; series++) {
        for (int i = 0; from->series[series] && i < TIMELINE_BUCKETS; i++) {
            int64_t start_ns = MIN(move_time(merger, part, i * from->bucket_ns), INT64_MAX / 2);
            int64_t length_ns = timeline_bucket_length_ns(from, i, part->duration_ns);
            timeline_add(into, series, start_ns, start_ns + length_ns, from->series[series][i]);
        }
    }
}

static void copy_moment(struct profile_thread *to, const struct profile_thread *from)
{
    to->state = from->state;
    to->wait = from->wait;
    to->holds_gil = from->holds_gil;
}

static uint32_t merge_thread(struct merger *merger, const struct profile *from,
                             const struct profile_thread *thread)
{
    struct profile *into = merger->into;
    uint32_t process = translate(merger->new_process, thread->process);
    key_number(merger, process);
    key_number(merger, thread->tid);
    /* Another tool's file may have nothing but names to tell them apart. */
    key_text(merger, process == PROFILE_NONE && !profile_known(thread->tid) ? thread->name : NULL);
    uint32_t index = number_key(&merger->threads, &merger->key);
    if (index == into->threads.count)
        profile_add_thread(into, process);
    struct profile_thread *sum = &into->threads.items[index];
    merge_system_time(&sum->system_ns, sum->cpu_ns, thread->system_ns, thread->cpu_ns);
    struct profile_thread before = *sum;
    merge_fields(into, thread_fields, sum, thread);
    if (merger->is_past_moment)
        copy_moment(sum, &before);
    merge_timeline(merger, &sum->timeline, from, &thread->timeline);
    return index;
}

static uint32_t merge_module(struct merger *merger, const struct profile_module *module)
{
    key_text(merger, module->build_id);
    key_text(merger, module->alias);
    key_text(merger, module->build_id ? NULL : module->path);
    uint32_t index = number_key(&merger->modules, &merger->key);
    return index == merger->into->catalog->modules.count
               ? catalog_add_module(merger->into->catalog, module)
               : index;
}

/** Names are part of the key: without a build id, one address may be different code. */
static uint32_t merge_location(struct merger *merger, const struct profile *from,
                               struct profile_location location)
{
    const struct profile_frame *frames =
        location.frame_count ? &from->catalog->frames.items[location.first_frame] : NULL;
    location.module = translate(merger->new_module, location.module);
    key_number(merger, location.module);
    key_number(merger, location.address);
    key_number(merger, location.function_start);
    key_number(merger, location.has_address * 2 + location.is_return_address);
    key_number(merger, language_is_managed(location.language) ? location.language : 0);
    for (size_t i = 0; i < location.frame_count; i++) {
        key_text(merger, frames[i].function);
        key_text(merger, frames[i].file);
        key_number(merger, frames[i].line);
    }
    uint32_t index = number_key(&merger->locations, &merger->key);
    if (index == merger->into->catalog->locations.count) {
        VEC_PUSH(&merger->into->catalog->locations, location);
        catalog_name_location(merger->into->catalog, index, frames, location.frame_count);
    }
    /* These are no part of the key, since the files of the first release lack them. */
    merger->into->catalog->locations.items[index].is_machinery |= location.is_machinery;
    merger->into->catalog->locations.items[index].elided_frames |= location.elided_frames;
    if (location.language)
        merger->into->catalog->locations.items[index].language = location.language;
    return index;
}

static uint32_t translate_location(struct merger *merger, const struct profile *from,
                                   uint32_t index)
{
    if (index != PROFILE_NONE && merger->new_location[index] == PROFILE_NONE)
        merger->new_location[index] =
            merge_location(merger, from, from->catalog->locations.items[index]);
    return translate(merger->new_location, index);
}

void merge_stack_weights(struct profile *into, struct profile_stack *sum,
                         const struct profile_stack *stack)
{
    sum->samples += stack->samples;
    merge_system_time(&sum->system_ns, sum->weights[WEIGHT_CPU], stack->system_ns,
                      stack->weights[WEIGHT_CPU]);
    merge_fields(into, stack_fields, sum, stack);
}

typedef VEC(uint32_t) index_list;

/** Set @locations to those of @stack in the merge. */
static void merge_locations(struct merger *merger, const struct profile *from,
                            const struct profile_stack *stack, index_list *locations)
{
    locations->count = 0;
    for (size_t level = 0; level < stack->depth; level++) {
        uint32_t location = from->stack_locations.items[stack->first_location + level];
        VEC_PUSH(locations, translate_location(merger, from, location));
    }
}

static void merge_waits(struct merger *merger, const struct profile *from)
{
    AUTO_VEC index_list locations = {0};
    VEC_FOREACH (total, &from->waits) {
        struct profile_wait_total copy = {merger->new_stack[total->stack],
                                          .owner_stack.depth = total->owner_stack.depth};
        merge_fields(merger->into, wait_fields, &copy, total);
        merge_locations(merger, from, &total->owner_stack, &locations);
        wait_totals_add(merger->into, &copy, locations.items);
    }
}

static void merge_stacks(struct merger *merger, const struct profile *from)
{
    struct profile *into = merger->into;
    AUTO_VEC index_list locations = {0};
    VEC_FOREACH (stack, &from->stacks) {
        merge_locations(merger, from, stack, &locations);
        uint32_t index =
            profile_find_stack(into, translate(merger->new_thread, stack->thread), locations.items,
                               stack->depth, stack->incomplete_reason);
        merge_stack_weights(into, &into->stacks.items[index], stack);
        merger->new_stack[stack - from->stacks.items] = index;
    }
    for (size_t i = 0; i < from->threads.count && !merger->is_past_moment; i++)
        into->threads.items[translate(merger->new_thread, i)].last_stack =
            translate(merger->new_stack, from->threads.items[i].last_stack);
}

static void merge_findings(struct merger *merger, const struct profile *from)
{
    struct profile *into = merger->into;
    VEC_FOREACH (deadlock, &from->deadlocks) {
        struct profile_deadlock copy = {
            .process = translate(merger->new_process, deadlock->process),
            .description = profile_intern_finding(into, deadlock->description),
        };
        key_number(merger, copy.process);
        key_number(merger, (uintptr_t)copy.description);
        if (number_key(&merger->deadlocks, &merger->key) < into->deadlocks.count)
            continue;
        VEC_FOREACH (thread, &deadlock->threads)
            VEC_PUSH(&copy.threads, translate(merger->new_thread, *thread));
        VEC_PUSH(&into->deadlocks, copy);
    }
    VEC_FOREACH (warning, &from->warnings) {
        const struct finding *copy = profile_intern_finding(into, *warning);
        key_number(merger, (uintptr_t)copy);
        if (number_key(&merger->warnings, &merger->key) == into->warnings.count)
            VEC_PUSH(&into->warnings, copy);
    }
}

/** Like the threads' states they are of one moment, so a later part's replace those before. */
static void merge_goroutines(struct merger *merger, const struct profile *from)
{
    struct profile *into = merger->into;
    if (merger->is_past_moment)
        return;
    AUTO_FREE bool *is_replaced = mem_alloc(into->processes.count + 1, sizeof(bool));
    for (size_t i = 0; i < from->processes.count; i++)
        is_replaced[merger->new_process[i]] = true;
    profile_drop_goroutines(into, from == merger->moment ? NULL : is_replaced);
    VEC_FOREACH (group, &from->goroutines) {
        struct profile_goroutines copy = *group;
        copy.process = merger->new_process[group->process];
        copy.state = profile_intern(into, group->state);
        copy.created_by = translate_location(merger, from, group->created_by);
        copy.incomplete_reason = profile_intern_finding(into, group->incomplete_reason);
        copy.locations = (__typeof__(copy.locations)){0};
        VEC_FOREACH (location, &group->locations)
            VEC_PUSH(&copy.locations, translate_location(merger, from, *location));
        VEC_PUSH(&into->goroutines, copy);
    }
}

static void merge_history(struct merger *merger, const struct profile *from)
{
    struct profile *into = merger->into;
    VEC_FOREACH (sample, &from->history.samples) {
        struct timed_sample moved = *sample;
        moved.start_ns = move_time(merger, from, sample->start_ns);
        moved.stack = merger->new_stack[sample->stack];
        history_add(&into->history, moved, into->stacks.count);
    }
}

/** Parts may share a catalog, of which they use little: locations are merged as they are met. */
static void turn_to_catalog(struct merger *merger, const struct catalog *catalog)
{
    if (merger->catalog == catalog)
        return;
    merger->catalog = catalog;
    merger->new_module =
        mem_resize(merger->new_module, catalog->modules.count + 1, sizeof(uint32_t));
    merger->new_location =
        mem_resize(merger->new_location, catalog->locations.count + 1, sizeof(uint32_t));
    for (size_t i = 0; i < catalog->modules.count; i++)
        merger->new_module[i] = merge_module(merger, &catalog->modules.items[i]);
    for (size_t i = 0; i < catalog->locations.count; i++)
        merger->new_location[i] = PROFILE_NONE;
}

static void merge_part(struct merger *merger, const struct profile *from)
{
    struct profile *into = merger->into;
    merge_fields(into, profile_fields, into, from);
    merger->new_process =
        mem_resize(merger->new_process, from->processes.count + 1, sizeof(uint32_t));
    merger->new_thread = mem_resize(merger->new_thread, from->threads.count + 1, sizeof(uint32_t));
    merger->new_stack = mem_resize(merger->new_stack, from->stacks.count + 1, sizeof(uint32_t));

    for (size_t i = 0; i < from->processes.count; i++)
        merger->new_process[i] = merge_process(merger, from, from->processes.items[i]);
    for (size_t i = 0; i < from->threads.count; i++)
        merger->new_thread[i] = merge_thread(merger, from, &from->threads.items[i]);
    turn_to_catalog(merger, from->catalog);
    merge_stacks(merger, from);
    merge_waits(merger, from);
    merge_goroutines(merger, from);
    merge_history(merger, from);
    merge_findings(merger, from);
    merger->is_past_moment |= from == merger->moment;
}

static void merger_free(struct merger *merger)
{
    struct numbering *all[] = {&merger->processes, &merger->threads,   &merger->modules,
                               &merger->locations, &merger->deadlocks, &merger->warnings};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        VEC_FREE(&all[i]->words);
        VEC_FREE(&all[i]->ends);
        hash_index_free(&all[i]->index);
    }
    VEC_FREE(&merger->key);
    free(merger->new_process);
    free(merger->new_thread);
    free(merger->new_module);
    free(merger->new_location);
    free(merger->new_stack);
}

static int compare_starts(const void *left, const void *right)
{
    const struct profile *const *a = *(const void *const *)left, *const *b =
                                                                     *(const void *const *)right;
    return COMPARE((*a)->start_time_ns, (*b)->start_time_ns) ?: COMPARE(a, b);
}

/** Of the time of day. */
struct stretch {
    int64_t start_ns, end_ns;
};

typedef VEC(struct stretch) stretch_list;

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns);
}

static void list_stretches(const struct profile *part, stretch_list *stretches)
{
    int64_t start_ns = part->start_time_ns;
    VEC_FOREACH (gap, &part->gaps) {
        int64_t resumed_ns = part->start_time_ns + gap->at_ns + gap->skipped_ns;
        VEC_PUSH(stretches, (struct stretch){start_ns, resumed_ns - gap->length_ns});
        start_ns = resumed_ns;
    }
    VEC_PUSH(stretches, (struct stretch){start_ns, profile_time_of_day(part, part->duration_ns)});
}

/** Give @into the time that any of @parts covers, and gaps for the rest. */
static void lay_out_time(struct profile *into, struct profile *const *parts, size_t count)
{
    AUTO_VEC stretch_list stretches = {0};
    int64_t undated_ns = PROFILE_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        if (!profile_known(parts[i]->start_time_ns))
            profile_accumulate(&undated_ns, parts[i]->duration_ns);
        else if (profile_known(parts[i]->duration_ns))
            list_stretches(parts[i], &stretches);
    }
    VEC_SORT(&stretches, compare_stretches);
    int64_t covered_ns = stretches.count ? stretches.items[0].start_ns : 0;
    VEC_FOREACH (stretch, &stretches) {
        if (stretch->start_ns > covered_ns)
            profile_add_gap(into, into->duration_ns, stretch->start_ns - covered_ns);
        covered_ns = MAX(covered_ns, stretch->start_ns);
        profile_accumulate(&into->duration_ns, MAX(stretch->end_ns - covered_ns, 0));
        covered_ns = MAX(covered_ns, stretch->end_ns);
    }
    profile_accumulate(&into->duration_ns, undated_ns);
}

/** Figures that only some of the parts have would pass for those of all. */
static void drop_partial_figures(struct profile *into, struct profile *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!history_is_known(&parts[i]->history) ||
            (count > 1 && !profile_known(parts[i]->start_time_ns))) {
            VEC_FREE(&into->history.samples);
            into->history = (struct history){.resolution_ns = PROFILE_UNKNOWN};
        }
        if (!profile_known(parts[i]->blocked_floor_ns))
            into->blocked_floor_ns = PROFILE_UNKNOWN;
        if (!profile_known(parts[i]->has_waits)) {
            into->has_waits = PROFILE_UNKNOWN;
            into->waits.count = 0;
            hash_index_free(&into->wait_index);
        }
    }
}

struct profile *profile_merge_around(struct profile *const *parts, size_t count,
                                     const struct profile *moment)
{
    AUTO_VEC VEC(struct profile *const *) by_start = {0};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&by_start, &parts[i]);
    VEC_SORT(&by_start, compare_starts);

    AUTO(merger_free) struct merger merger = {.into = profile_new(), .moment = moment};
    struct profile *into = merger.into;
    lay_out_time(into, parts, count);
    into->history.resolution_ns = HISTORY_FINEST_NS;
    VEC_FOREACH (place, &by_start)
        merge_part(&merger, **place);
    drop_partial_figures(into, parts, count);
    history_join_waits(&into->history);
    history_clip(&into->history, into->duration_ns);
    return into;
}

struct profile *profile_merge(struct profile *const *parts, size_t count)
{
    return profile_merge_around(parts, count, NULL);
}
