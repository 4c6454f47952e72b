#include "report/text/dump.h"

#include <inttypes.h>

#include "report/dump_order.h"
#include "report/gil.h"
#include "report/repeats.h"
#include "report/summary.h"
#include "report/text/goroutines.h"
#include "report/text/stack.h"
#include "report/text/terminal.h"
#include "report/times.h"
#include "report/usage.h"
#include "report/wording/wording.h"
#include "util/text.h"
#include "util/text_stream.h"

#define MAX_OBJECTS 8 /* lines for what the threads of one group wait for */
#define MAX_NAMES 4
#define NOTABLE_WAIT_NS NS_PER_S

struct dump {
    FILE *out;
    const struct profile *profile;
    const struct report_options *options;
    struct dump_order order;
};

static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
        length--;
    return length;
}

/** The distinct names, with those that differ only in a final number as "worker-*". */
static void print_names(FILE *out, const struct dump_group *group)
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

static void print_tids(FILE *out, const struct dump_group *group)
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
static void print_who(FILE *out, const struct dump *dump, const struct dump_group *group)
{
    const struct profile_thread *first = group->members->thread;

    int64_t pid = dump->profile->processes.items[first->process].pid;
    bool has_one_process = true;
    for (size_t i = 0; i < group->count; i++)
        has_one_process &= group->members[i].thread->process == first->process;

    /* One of a server's processes is known by its title. */
    const struct profile_process *process = &dump->profile->processes.items[first->process];
    AUTO_FREE char *title = group->count == 1 && first->tid == pid &&
                                    dump->profile->processes.count > 1 && process->name &&
                                    first->name && strcmp(process->name, first->name) == 0
                                ? usage_process_title(process)
                                : NULL;
    if (title)
        fputs(title, out);
    else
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

static void print_object(FILE *out, const struct dump *dump, const struct dump_member *member)
{
    const struct profile_wait *wait = &member->thread->wait;
    fprintf(out, "waiting for %s", member->object);
    /* The object of a join names the thread already, and others name a process. */
    if (!profile_known(wait->owner_tid) || wait->object->kind == FINDING_THREAD_END ||
        wait->object->next)
        return;
    const struct profile_thread *owner = int_map_pointer(&dump->order.by_tid, wait->owner_tid);
    fprintf(out, ", held by %s (%" PRId64 ")",
            (owner ? profile_thread_name(owner) : NULL) ?: "thread", wait->owner_tid);
}

/** In whole units, rounded down, since only a least length is known. */
static void print_length(FILE *out, const struct dump_group *group)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "h"}, {60, "min"}, {1, "s"}};
    int64_t shortest_ns = INT64_MAX;
    for (size_t i = 0; i < group->count; i++)
        shortest_ns = MIN(shortest_ns, group->members[i].thread->wait.waited_ns);
    if (shortest_ns < NOTABLE_WAIT_NS)
        return;
    int64_t seconds = shortest_ns / NS_PER_S;
    size_t unit = 0;
    while (unit + 1 < ARRAY_SIZE(units) && seconds < 2 * units[unit].seconds)
        unit++;
    fprintf(out, " [over %" PRId64 " %s]", seconds / units[unit].seconds, units[unit].name);
}

static void print_heading(const struct dump *dump, const struct dump_group *group, bool is_uniform)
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
    if (is_uniform && !group->members->object)
        print_length(out, group);
    AUTO_FREE char *raw = text_stream_close(&line), *heading = text_printable(raw);
    terminal_print(dump->out, dump->options->color,
                   group->urgency == URGENCY_DEADLOCKED ? TERMINAL_RED : TERMINAL_BOLD, heading);
    fputc('\n', dump->out);
}

static void print_part(const struct dump *dump, const struct dump_group *part, bool with_names)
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
    if (wait->object || with_names)
        print_length(out, part);
    AUTO_FREE char *text = text_stream_close(&line);
    if (*text)
        terminal_paragraph(dump->out, dump->options, NULL, "  ", text);
}

static void print_group(const struct dump *dump, const struct dump_group *group)
{
    AUTO_VEC dump_groups parts = {0};
    dump_order_split(group, &parts);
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
    if (profile->processes.count && profile->processes.items->host && !profile->trigger.condition) {
        AUTO_FREE char *host = text_printable(profile->processes.items->host);
        fprintf(dump->out, "  on %s", host);
    }
    if (profile_known(profile->start_time_ns) && !profile->trigger.condition)
        fprintf(dump->out, "  %s", times_utc_text(profile->start_time_ns).text);
    fputc('\n', dump->out);
}

/** Silence must not read as "no deadlock" for a lock that was never looked at. */
static void print_locks_checked(const struct dump *dump)
{
    AUTO_FREE char *checked = NULL, *doubt = NULL;
    bool has_cycle = dump->profile->deadlocks.count;
    VEC_FOREACH (process, &dump->profile->processes) {
        has_cycle |=
            process->locks_unchecked && process->locks_unchecked->kind == FINDING_UNCLEAR_CYCLE;
        checked = checked ?: wording_of(process->locks_checked);
        doubt = doubt ?: notices_deadlock_doubt(dump->profile, process);
    }
    AUTO_FREE char *text =
        checked
            ? mem_printf(
                  "%s %s. Other locks, such as those of .NET, Go, Rust and musl, were not checked.",
                  has_cycle ? "Checked" : "No deadlock among", checked)
            : mem_strdup("No locks were checked: the process has exited.");
    terminal_paragraph(dump->out, dump->options, NULL, "", text);
    if (doubt)
        terminal_paragraph(dump->out, dump->options, TERMINAL_YELLOW, "note: ", doubt);
}

struct error *report_write_dump(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    struct dump dump = {out, profile, options, dump_order_of(profile, options)};
    print_subject(&dump, dump.order.members.count);
    const struct profile_thread *gil_holder = gil_find_blocked_holder(profile);
    if (profile->deadlocks.count || gil_holder)
        fputc('\n', out);
    if (gil_holder) {
        AUTO_FREE char *sentence = gil_sentence(profile, gil_holder);
        terminal_paragraph(out, options, TERMINAL_YELLOW, "SLOWED  ", sentence);
    }
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        AUTO_FREE char *sentence = notices_deadlock(deadlock);
        terminal_paragraph(out, options, TERMINAL_RED, "DEADLOCK  ", sentence);
    }
    goroutines_text_print(out, profile, options);

    VEC_FOREACH (group, &dump.order.places)
        print_group(&dump, group);
    dump_order_free(&dump.order);

    fputc('\n', out);
    print_locks_checked(&dump);
    AUTO_DISTINCT_WARNINGS struct distinct_warnings warnings = {0};
    if (!profile->trigger.condition) /* whose summary has them */
        distinct_warnings_list(&warnings, profile);
    VEC_FOREACH (warning, &warnings.sentences.strings)
        terminal_paragraph(out, options, TERMINAL_YELLOW, "note: ", *warning);
    return NULL;
}
