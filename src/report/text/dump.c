#include "report/text/dump.h"

#include <inttypes.h>

#include "report/repeats.h"
#include "report/summary.h"
#include "report/text/goroutines.h"
#include "report/text/stack.h"
#include "report/text/terminal.h"
#include "report/wording/wording.h"
#include "util/text.h"
#include "util/text_stream.h"

#define MAX_OBJECTS 8 /* lines for what the threads of one group wait for */
#define MAX_NAMES 4

/** What is shown first. */
enum urgency {
    URGENCY_DEADLOCKED,
    URGENCY_DISK_SLEEP,
    URGENCY_HOLDS_LOCK,
    URGENCY_RUNNING,
    URGENCY_LOCKED_OUT,
    URGENCY_IDLE,
};

struct dump {
    FILE *out;
    const struct profile *profile;
    const struct report_options *options;
    struct int_map by_tid; /* of pointers to threads */
};

struct member {
    const struct profile_thread *thread;
    enum urgency urgency;
    char *object; /* what it waits for, in words, or NULL */
};

/** Neighbours in the sorted list of members. */
struct group {
    const struct member *members;
    size_t count;
    enum urgency urgency;
};

typedef VEC(struct member) member_list;
typedef VEC(struct group) group_list;
typedef int member_order(const struct profile *profile, const struct member *a,
                         const struct member *b);

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

static int compare_stacks(const struct profile *profile, uint32_t left, uint32_t right)
{
    if (left == PROFILE_NONE || right == PROFILE_NONE)
        return COMPARE(left, right);
    const struct profile_stack *a = &profile->stacks.items[left],
                               *b = &profile->stacks.items[right];
    const uint32_t *locations = profile->stack_locations.items;
    int order = COMPARE(a->depth, b->depth)
                    ?: COMPARE((uintptr_t)a->incomplete_reason, (uintptr_t)b->incomplete_reason);
    if (order || !a->depth)
        return order;
    return memcmp(locations + a->first_location, locations + b->first_location,
                  a->depth * sizeof(*locations));
}

static int compare_places(const struct profile *profile, const struct member *left,
                          const struct member *right)
{
    const struct profile_thread *a = left->thread, *b = right->thread;
    int order = compare_stacks(profile, a->last_stack, b->last_stack);
    order = order ?: COMPARE(a->state, b->state);
    order = order ?: COMPARE(a->holds_gil > 0, b->holds_gil > 0);
    order = order ?: compare_texts(a->wait.call, b->wait.call);
    return order ?: compare_texts(a->wait.kernel_function, b->wait.kernel_function);
}

static int compare_objects(const struct profile *profile, const struct member *a,
                           const struct member *b)
{
    (void)profile;
    return compare_texts(a->object, b->object)
               ?: COMPARE(a->thread->wait.owner_tid, b->thread->wait.owner_tid);
}

static int compare_members(const void *left, const void *right, void *profile)
{
    const struct member *a = left, *b = right;
    int order = compare_places(profile, a, b) ?: compare_objects(profile, a, b);
    return order ?: COMPARE(a->thread->tid, b->thread->tid);
}

/** Among equals a thread of its own says more than a pool does. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(a->urgency, b->urgency) ?: COMPARE(a->count, b->count);
    return order ?: COMPARE(a->members->thread->tid, b->members->thread->tid);
}

/** Cut @whole into the runs that @order finds equal, and put the most urgent first. */
static void split(const struct dump *dump, const struct group *whole, member_order *order,
                  group_list *parts)
{
    struct group *part = NULL;
    for (size_t i = 0; i < whole->count; i++) {
        const struct member *member = &whole->members[i];
        if (!part || order(dump->profile, part->members, member))
            part = VEC_PUSH(parts, (struct group){member, 0, URGENCY_IDLE});
        part->count++;
        part->urgency = MIN(part->urgency, member->urgency);
    }
    VEC_SORT(parts, compare_groups);
}

static enum urgency own_urgency(const struct profile_thread *thread)
{
    if (thread->state == THREAD_DISK_SLEEP)
        return URGENCY_DISK_SLEEP;
    if (thread->holds_gil > 0)
        return URGENCY_HOLDS_LOCK;
    if (thread->state == THREAD_RUNNING)
        return URGENCY_RUNNING;
    return profile_known(thread->wait.owner_tid) ? URGENCY_LOCKED_OUT : URGENCY_IDLE;
}

/** A capture of `watch` also has threads that had ended long before, or began afterwards. */
static bool was_there(const struct profile *profile, const struct profile_thread *thread)
{
    if (!profile->trigger.condition)
        return true;
    if (thread->process == PROFILE_NONE || thread->tid < 0 || thread->tid > INT32_MAX)
        return false;
    return thread->state != THREAD_STATE_UNKNOWN &&
           (thread->state != THREAD_EXITED || thread->last_stack != PROFILE_NONE);
}

static void list_members(struct dump *dump, member_list *members)
{
    const struct profile *profile = dump->profile;
    VEC_RESERVE(members, profile->threads.count);
    VEC_FOREACH (thread, &profile->threads) {
        VEC_PUSH(members, (struct member){thread, own_urgency(thread), NULL});
        int_map_put(&dump->by_tid, thread->tid, (uintptr_t)thread);
    }
    VEC_FOREACH (thread, &profile->threads) {
        const struct profile_thread *owner = int_map_pointer(&dump->by_tid, thread->wait.owner_tid);
        struct member *member = owner ? &members->items[owner - profile->threads.items] : NULL;
        if (member)
            member->urgency = MIN(member->urgency, URGENCY_HOLDS_LOCK);
    }
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        VEC_FOREACH (thread, &deadlock->threads)
            members->items[*thread].urgency = URGENCY_DEADLOCKED;
    }
    size_t kept = 0;
    VEC_FOREACH (member, members) {
        if (!was_there(profile, member->thread))
            continue;
        member->object = wording_of(member->thread->wait.object);
        members->items[kept++] = *member;
    }
    members->count = kept;
    qsort_r(members->items, members->count, sizeof(*members->items), compare_members,
            (void *)profile);
}

static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
        length--;
    return length;
}

/** The distinct names, with those that differ only in a final number as "worker-*". */
static void print_names(FILE *out, const struct group *group)
{
    const char *names[MAX_NAMES];
    bool is_numbered[MAX_NAMES] = {0}, has_more = false;
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        const char *name = profile_thread_name(group->members[i].thread) ?: "[thread]";
        size_t stem = stem_length(name), k = 0;
        while (k < count && (stem_length(names[k]) != stem || strncmp(names[k], name, stem) != 0))
            k++;
        if (k < count)
            is_numbered[k] |= strcmp(names[k], name) != 0;
        else if (count < MAX_NAMES)
            names[count++] = name;
        else
            has_more = true;
    }
    for (size_t k = 0; k < count; k++)
        fprintf(out, "%s%.*s%s", k ? ", " : "",
                (int)(is_numbered[k] ? stem_length(names[k]) : strlen(names[k])), names[k],
                is_numbered[k] ? "*" : "");
    if (has_more)
        fputs(" and others", out);
}

static void print_tids(FILE *out, const struct group *group)
{
    for (size_t first = 0, end; first < group->count; first = end) {
        int64_t tid = group->members[first].thread->tid;
        for (end = first + 1; end < group->count; end++) {
            if (group->members[end].thread->tid != tid + (int64_t)(end - first))
                break;
        }
        fprintf(out, "%s%" PRId64, first ? ", " : "", tid);
        if (end - first > 1)
            fprintf(out, "-%" PRId64, group->members[end - 1].thread->tid);
    }
}

/** "worker-* (11-18, 20)" */
static void print_who(FILE *out, const struct dump *dump, const struct group *group)
{
    const struct profile_thread *first = group->members->thread;

    int64_t pid = dump->profile->processes.items[first->process].pid;
    bool has_one_process = true;
    for (size_t i = 0; i < group->count; i++)
        has_one_process &= group->members[i].thread->process == first->process;

    print_names(out, group);
    fputs(" (", out);
    print_tids(out, group);
    if (dump->profile->processes.count > 1 && has_one_process && first->tid != pid)
        fprintf(out, " in process %" PRId64, pid);
    fputc(')', out);
}

static void print_state(FILE *out, const struct profile_thread *thread)
{
    bool is_in_disk_sleep = thread->state == THREAD_DISK_SLEEP;
    fputs(is_in_disk_sleep ? "in disk sleep" : thread_state_name(thread->state) ?: "unknown", out);
    if (thread->wait.call)
        fprintf(out, " %s %s", is_in_disk_sleep ? "during" : "in", thread->wait.call);
    if (thread->wait.kernel_function)
        fprintf(out, ", at %s in the kernel", thread->wait.kernel_function);
    if (thread->holds_gil > 0)
        fputs(", holds the GIL", out);
}

static void print_object(FILE *out, const struct dump *dump, const struct member *member)
{
    const struct profile_wait *wait = &member->thread->wait;
    fprintf(out, "waiting for %s", member->object);
    /* The object of a join names the thread already. */
    if (!profile_known(wait->owner_tid) || wait->object->kind == FINDING_THREAD_END)
        return;
    const struct profile_thread *owner = int_map_pointer(&dump->by_tid, wait->owner_tid);
    fprintf(out, ", held by %s (%" PRId64 ")",
            (owner ? profile_thread_name(owner) : NULL) ?: "thread", wait->owner_tid);
}

static void print_heading(const struct dump *dump, const struct group *group, bool is_uniform)
{
    struct text_stream line;
    FILE *out = text_stream_open(&line);
    if (group->count > 1)
        fprintf(out, "%s threads%s", text_count(group->count).text, is_uniform ? ": " : "");
    if (is_uniform)
        print_who(out, dump, group);
    fputc(' ', out);
    print_state(out, group->members->thread);
    if (dump->profile->trigger.condition && group->members->thread->state == THREAD_EXITED)
        fputs(", last seen here", out);
    AUTO_FREE char *raw = text_stream_close(&line), *heading = text_printable(raw);
    terminal_print(dump->out, dump->options->color,
                   group->urgency == URGENCY_DEADLOCKED ? TERMINAL_RED : TERMINAL_BOLD, heading);
    fputc('\n', dump->out);
}

static void print_part(const struct dump *dump, const struct group *part, bool with_names)
{
    const struct profile_wait *wait = &part->members->thread->wait;
    struct text_stream line;
    FILE *out = text_stream_open(&line);
    if (with_names) {
        print_who(out, dump, part);
        fputs(wait->object ? " " : "", out);
    }
    if (wait->object)
        print_object(out, dump, part->members);
    AUTO_FREE char *text = text_stream_close(&line);
    if (*text)
        terminal_paragraph(dump->out, dump->options, NULL, "  ", text);
}

static void print_group(const struct dump *dump, const struct group *group)
{
    AUTO_VEC group_list parts = {0};
    split(dump, group, compare_objects, &parts);
    fputc('\n', dump->out);
    print_heading(dump, group, parts.count == 1);
    size_t unlisted = group->count;
    for (size_t i = 0; i < MIN(parts.count, MAX_OBJECTS); i++) {
        print_part(dump, &parts.items[i], parts.count > 1);
        unlisted -= parts.items[i].count;
    }
    if (unlisted)
        fprintf(dump->out, "  and %s more, which -f json lists\n", text_count(unlisted).text);
    stack_text_print(dump->out, dump->profile, group->members->thread->last_stack, dump->options);
}

static void print_subject(const struct dump *dump, size_t threads)
{
    const struct profile *profile = dump->profile;
    AUTO_FREE char *subject = summary_subject(profile);
    terminal_print(dump->out, dump->options->color, TERMINAL_BOLD, subject);
    fprintf(dump->out, "  %s thread%s", text_count(threads).text, text_plural(threads));
    int64_t rss_bytes = PROFILE_UNKNOWN;
    VEC_FOREACH (process, &profile->processes)
        profile_accumulate(&rss_bytes, process->rss_end_bytes);
    if (profile_known(rss_bytes) && !profile->trigger.condition) /* whose RSS is a later one */
        fprintf(dump->out, "  RSS %s", text_bytes((double)rss_bytes).text);
    fputc('\n', dump->out);
}

/** Silence must not read as "no deadlock" for a lock that was never looked at. */
static void print_locks_checked(const struct dump *dump)
{
    AUTO_FREE char *checked = NULL, *doubt = NULL;
    VEC_FOREACH (process, &dump->profile->processes) {
        checked = checked ?: wording_of(process->locks_checked);
        doubt = doubt ?: notices_deadlock_doubt(dump->profile, process);
    }
    AUTO_FREE char *text =
        checked
            ? mem_printf(
                  "%s %s. Other locks, such as those of .NET, Go, Rust and musl, were not checked.",
                  dump->profile->deadlocks.count ? "Checked" : "No deadlock among", checked)
            : mem_strdup("No locks were checked: the process has exited.");
    terminal_paragraph(dump->out, dump->options, NULL, "", text);
    if (doubt)
        terminal_paragraph(dump->out, dump->options, TERMINAL_YELLOW, "note: ", doubt);
}

struct error *report_write_dump(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    struct dump dump = {out, profile, options, {0}};
    AUTO_VEC member_list members = {0};
    list_members(&dump, &members);
    print_subject(&dump, members.count);
    if (profile->deadlocks.count)
        fputc('\n', out);
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        AUTO_FREE char *sentence = notices_deadlock(deadlock);
        terminal_paragraph(out, options, TERMINAL_RED, "DEADLOCK  ", sentence);
    }
    goroutines_text_print(out, profile, options);

    AUTO_VEC group_list groups = {0};
    split(&dump, &(struct group){.members = members.items, .count = members.count}, compare_places,
          &groups);
    VEC_FOREACH (group, &groups)
        print_group(&dump, group);
    VEC_FOREACH (member, &members)
        free(member->object);
    int_map_free(&dump.by_tid);

    fputc('\n', out);
    print_locks_checked(&dump);
    AUTO_DISTINCT_WARNINGS struct distinct_warnings warnings = {0};
    if (!profile->trigger.condition) /* whose summary has them */
        distinct_warnings_list(&warnings, profile);
    VEC_FOREACH (warning, &warnings.sentences.strings)
        terminal_paragraph(out, options, TERMINAL_YELLOW, "note: ", *warning);
    return NULL;
}
