#include "cli/option_table.h"

#include "runtime/table.h"
#include "store/formats.h"

enum {
    RECORD = 1 << COMMAND_RECORD,
    DUMP = 1 << COMMAND_DUMP,
    TOP = 1 << COMMAND_TOP,
    WATCH = 1 << COMMAND_WATCH,
    HEAP = 1 << COMMAND_HEAP,
    CHECK = 1 << COMMAND_CHECK,
    REPORT = 1 << COMMAND_REPORT,
    DIFF = 1 << COMMAND_DIFF,
    LASTS = RECORD | TOP | WATCH,
    LIVE = LASTS | DUMP | CHECK,
    SUMS_UP = RECORD | WATCH | REPORT | DIFF,
    DRAWS = SUMS_UP | DUMP,
    NAMES_CODE = LIVE | REPORT | DIFF,
    ALL = NAMES_CODE | HEAP,
};

const struct command_entry command_table[] = {
    [COMMAND_RECORD] = {"record", "-p PID[,PID...]", "profile running processes"},
    [COMMAND_DUMP] = {"dump", "-p PID[,PID...]", "what every thread is doing right now"},
    [COMMAND_TOP] = {"top", "-p PID[,PID...]", "live view"},
    [COMMAND_WATCH] = {"watch", "-p PID --when COND", "save the moments around trouble"},
    [COMMAND_HEAP] = {"heap", "-p PID [-d TIME]", "what the heap holds, and what grows"},
    [COMMAND_CHECK] = {"check", "-p PID", "can it be profiled, and what to fix"},
    [COMMAND_REPORT] = {"report", "FILE...", "render or merge saved profiles"},
    [COMMAND_DIFF] = {"diff", "BEFORE AFTER", "what changed between two profiles"},
    {0},
};

const struct option_entry option_table[] = {
    {'p', LIVE | HEAP, "pid", "PID[,PID...]", "the processes; repeatable"},
    {OPTION_NAME, LIVE | HEAP, "name", "GLOB", "or by name, title or command line; repeatable"},
    {OPTION_UNIT, LIVE | HEAP, "unit", "UNIT", "or by systemd unit; repeatable"},
    {OPTION_CGROUP, LIVE | HEAP, "cgroup", "PATH", "or by cgroup, with those below it; repeatable"},
    {OPTION_CONTAINER, LIVE | HEAP, "container", "ID",
     "or by the start of a container's id; repeatable"},
    {'d', LASTS | HEAP, "duration", "TIME", "10s, 500ms, 1m30s; default: until exit or Ctrl-C"},
    {'F', LASTS, "frequency", "HZ", "samples a second per running thread; default 99"},
    {'m', DRAWS | TOP, "mode", "MODE", "the weight: cpu (default), wall, alloc or leak"},
    {'o', DRAWS | CHECK | HEAP, "output", "FILE", "format by extension; - is stdout; repeatable"},
    {'f', DRAWS | TOP | CHECK | HEAP, "format", "NAME",
     "text json folded svg html pprof speedscope trace"},
    {'s', LASTS | DUMP | HEAP, "subprocesses", NULL, "also every descendant"},
    {'t', DRAWS, "threads", NULL, "one root frame per thread"},
    {OPTION_THREAD, DRAWS | TOP, "thread", "TID|GLOB", "only these threads; repeatable"},
    {OPTION_TOP, SUMS_UP | TOP | HEAP, "top", "N",
     "rows in each table; default: what fits a screen"},
    {OPTION_LINES, DRAWS | TOP, "lines", NULL, "show files and lines"},
    {OPTION_NO_INLINE, DRAWS | TOP, "no-inline", NULL, "fold inlined functions into their callers"},
    {OPTION_NATIVE, DRAWS | TOP, "native", NULL,
     "also show the frames of an interpreter, VM or libc"},
    {OPTION_DEBUG_DIR, NAMES_CODE, "debug-dir", "DIR",
     "also look here for debug files; repeatable"},
    {OPTION_DEBUGINFOD, NAMES_CODE, "debuginfod", NULL, "fetch debug files from $DEBUGINFOD_URLS"},
    {OPTION_ALLOC_SYMBOL, LIVE, "alloc-symbol", "NAME", "the thread-local variable with counters"},
    {OPTION_ALLOC_SOURCE, LIVE, "alloc-source", "NAME", NULL /* their names */},
    {OPTION_PROBE, RECORD, "probe", NULL, "for -m alloc and leak: kernel probes on malloc"},
    {OPTION_MAX_OVERHEAD, LASTS, "max-overhead", "PERCENT",
     "for pauses: 2, none with -F; for --probe: 25"},
    {OPTION_NO_STOP, LIVE, "no-stop", NULL, "never stop or trace a thread; needs perf events"},
    {OPTION_KERNEL, LASTS | DUMP, "kernel", NULL, "add kernel frames, where permitted"},
    {OPTION_FAIL_ON, RECORD | DUMP | REPORT, "fail-on", "CONDITION",
     "exit 7 if one of those below holds; repeatable"},
    {OPTION_WHEN, WATCH, "when", "CONDITION", "capture when one of those below holds; repeatable"},
    {OPTION_BEFORE, WATCH, "before", "TIME", "how much to keep from before that; default 30s"},
    {OPTION_AFTER, WATCH, "after", "TIME", "how much to add after it; default 5s"},
    {OPTION_COUNT, WATCH, "count", "N", "how many captures to make; default 1"},
    {OPTION_FROM, REPORT | DIFF, "from", "TIME", "only from then: 6.5s from the start, or in UTC"},
    {OPTION_TO, REPORT | DIFF, "to", "TIME", "only until then, such as 2026-03-01T04:12:09Z"},
    {OPTION_EVENT, REPORT | DIFF, "event", "NAME", "which event of perf script's output to read"},
    {OPTION_TITLE, DRAWS, "title", "TEXT", "the title of a flame graph"},
    {OPTION_REVERSE, DRAWS, "reverse", NULL, "merge stacks from the innermost frame"},
    {OPTION_INVERTED, DRAWS, "inverted", NULL, "draw a flame graph from the top down"},
    {'q', ALL, "quiet", NULL, "no summary beside -o, no progress and no notes"},
    {'v', ALL, "verbose", NULL, "say more, such as where each binary was found"},
    {'h', ALL, "help", NULL, "show this help"},
    {OPTION_VERSION, ALL, "version", NULL, "show the version"},
    {0},
};

static void print_usage(FILE *out, const char *name, const char *arguments, const char *help)
{
    AUTO_FREE char *line = mem_printf("attach-prof %s %s", name, arguments);
    fprintf(out, "  %-40s %s\n", line, help);
}

/** The table has what holds for `record`. */
static const char *help_for(const struct option_entry *option, enum command command)
{
    static const struct option_entry exceptions[] = {
        {'d', HEAP, .help = "read it twice, this far apart: 10s, 500ms, 1m30s"},
        {'F', WATCH, .help = "samples a second per running thread; default 49"},
        {'m', WATCH | TOP, .help = "the weight: cpu (default), wall or alloc"},
        {OPTION_MAX_OVERHEAD, WATCH | TOP, .help = "for pauses: 2, none with -F"},
        {'f', TOP | CHECK | HEAP, .help = "text, json"},
        {'f', DIFF, .help = DIFF_FORMATS},
    };
    for (size_t i = 0; i < ARRAY_SIZE(exceptions); i++) {
        if (exceptions[i].key == option->key && exceptions[i].commands & 1U << command)
            return exceptions[i].help;
    }
    return option->help;
}

static void print_option(FILE *out, const struct option_entry *option, enum command command)
{
    char letter[] = {'-', (char)option->key, ',', '\0'};
    AUTO_FREE char *form =
        mem_printf("%3s --%s%s%s", option->key < OPTION_THREAD ? letter : "", option->name,
                   option->value ? " " : "", option->value ? option->value : "");
    struct alloc_source_list sources = runtimes_alloc_sources();
    AUTO_FREE char *names =
        option->key == OPTION_ALLOC_SOURCE ? alloc_source_list_names(&sources) : NULL;
    fprintf(out, " %-26s  %s\n", form, names ?: help_for(option, command));
}

void options_print_help(FILE *out, enum command command)
{
    /* The help for record, which needs no name, is also the general one. */
    bool is_general = command == COMMAND_RECORD;
    const struct command_entry *entry = &command_table[command];
    fputs("Usage:\n", out);
    print_usage(out, is_general ? "[record]" : entry->name, entry->arguments, entry->help);
    if (command == COMMAND_DIFF)
        print_usage(out, entry->name, "FILE --from TIME", "a part against the time before it");
    if (is_general) {
        print_usage(out, "[record]", "-- COMMAND [ARG...]", "start a command and profile it");
        for (entry++; entry->name; entry++)
            print_usage(out, entry->name, entry->arguments, entry->help);
    }

    fputs("\nOptions:\n", out);
    for (const struct option_entry *option = option_table; option->name; option++) {
        if (option->commands & 1U << command)
            print_option(out, option, command);
    }
    if (1U << command & (RECORD | DUMP | WATCH | REPORT))
        fputs("\nConditions: deadlock exit cpu>N process-cpu>N alloc>SIZE rss>SIZE growth>SIZE\n"
              "            blocked>TIME\n",
              out);
    if (is_general)
        fputs("\nExample:\n  attach-prof --name redis-server -d 10s -o redis.svg\n", out);
    fputs("\nThe manual is attach-prof(1).\n", out);
}
