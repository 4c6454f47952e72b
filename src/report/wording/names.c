/* Why frames lack names or lines, and how to get them. */
#include <inttypes.h>

#include "report/wording/fixed.h"
#include "report/wording/topics.h"
#include "util/text.h"

/** Enough of a build id to tell builds apart, while the sentence stays on one line. */
#define ID_DIGITS 8

static char *word_unnamed_module(const struct finding *finding, const char *trouble)
{
    const char *module = wording_fact(finding->subject);
    const char *fix = wording_fact(wording_of_kind(wording_next(finding)->kind));
    if (!finding->detail)
        return mem_printf("%s %s (no build id): %s", module, trouble, fix);
    return mem_printf("%s %s (build id %.*s): %s", module, trouble, ID_DIGITS, finding->detail,
                      fix);
}

static const char *map_trouble(int64_t state)
{
    switch (state) {
    case FINDING_MAP_MISSING:
        return "is missing";
    case FINDING_MAP_STALE:
        return "is older than the process";
    case FINDING_MAP_FOREIGN:
        return "belongs to another user";
    case FINDING_MAP_INCOMPLETE:
        return "lacks some of it";
    case FINDING_MAP_LINKED:
        return "is a link that another user may have planted";
    default:
        return "cannot be used";
    }
}

static const char *limit_words(int64_t limit)
{
    switch (limit) {
    case FINDING_LIMIT_TIME:
        return "over the time limit for debug data";
    case FINDING_LIMIT_MEMORY:
        return "over the memory limit for debug data";
    default:
        return "implausibly large";
    }
}

/** A saved profile is named by build ids alone. */
static char *word_left_out(const struct finding *finding, const char *what)
{
    return mem_printf("left out %s of %s (%s): %s", what, wording_fact(finding->subject),
                      limit_words(finding->values[0]),
                      finding->detail
                          ? "save with -o FILE.pb.gz, then run report FILE.pb.gz --debug-dir DIR"
                          : "link it with --build-id, so that a saved profile can be named later");
}

char *wording_of_names(const struct finding *finding)
{
    const char *subject = wording_fact(finding->subject), *detail = wording_fact(finding->detail);
    const char *fix = finding->fix;
    switch (finding->kind) {
    case FINDING_MODULE_STRIPPED:
        return word_unnamed_module(finding, "is stripped");
    case FINDING_MODULE_UNOPENED:
        return word_unnamed_module(finding, "could not be opened");
    case FINDING_MODULE_OVERWRITTEN:
        return mem_printf("%s was overwritten during the recording: record again", subject);
    case FINDING_DEBUG_FILE_REFUSED:
        return mem_printf("refused %s: it is not of this build of %s", detail, subject);
    case FINDING_DWZ_FILE_MISSING:
        return mem_printf("the dwz file of %s is missing (build id %.*s): pass --debug-dir",
                          subject, ID_DIGITS, detail);
    case FINDING_DWARF_UNREADABLE:
        return mem_printf("cannot read the DWARF of %s: %s%s%s", subject, detail, fix ? ": " : "",
                          fix ?: "");
    case FINDING_DOWNLOAD_FAILED:
        return mem_printf("%s%s%s", detail, fix ? ": " : "", fix ?: "");
    case FINDING_UNNAMED_JIT_CODE:
        return mem_printf("unnamed JIT code: %s %s: %s", subject, map_trouble(finding->values[0]),
                          fix ?: "have the runtime write a perf map");
    case FINDING_DEBUG_FILE_PRIVATE:
        return mem_printf("refused %s: the owner of %s may not read it: pass --debug-dir", detail,
                          subject);
    case FINDING_LINES_LEFT_OUT:
        return word_left_out(finding, "lines and inlined calls");
    case FINDING_TABLES_LEFT_OUT:
        return word_left_out(finding, "symbols or unwind tables");
    case FINDING_DEBUG_FILE_LEFT_OUT:
        return word_left_out(finding, "the debug file");
    case FINDING_PERF_MAP_LEFT_OUT:
        return mem_printf("unnamed JIT code: left out the older lines of %s (%s): have the runtime "
                          "write a new map",
                          subject, limit_words(finding->values[0]));
    case FINDING_MORE_LEFT_OUT:
        return mem_printf("the recording also left out debug data of %s more module%s",
                          text_count(finding->values[0]).text, text_plural(finding->values[0]));
    case FINDING_RUNTIME_UNREADABLE:
        return mem_printf("%s shows only native frames: %s%s%s", subject, detail, fix ? ": " : "",
                          fix ?: "");
    case FINDING_RUNTIME_CAVEAT:
        return mem_printf("%s: %s%s%s", subject, detail, fix ? ": " : "", fix ?: "");
    case FINDING_GOROUTINES_UNREADABLE:
        return mem_printf("the goroutines of process %" PRId64 " are not listed: %s", finding->pid,
                          detail);
    case FINDING_GOROUTINES_LEFT_OUT:
        return mem_printf("up to %s goroutine%s of process %" PRId64 " went uncounted: the "
                          "runtime's list is damaged, or longer than 2,000,000",
                          text_count(finding->values[0]).text, text_plural(finding->values[0]),
                          finding->pid);
    case FINDING_KERNEL_STACKS_DENIED:
        return mem_strdup("blocked threads have no kernel frames: reading them takes "
                          "CAP_SYS_ADMIN; run as root on the host");
    case FINDING_KERNEL_STACKS_ABSENT:
        return mem_strdup("blocked threads have no kernel frames: /proc has no stack files; use a "
                          "kernel built with CONFIG_STACKTRACE");
    case FINDING_KERNEL_STACKS_UNREADABLE:
        return mem_printf("some blocked threads have no kernel frames: cannot read their stack "
                          "files in /proc: %s",
                          detail);
    case FINDING_KERNEL_SYMBOLS_HIDDEN:
        return mem_strdup(
            "kernel frames of running threads are unnamed: /proc/kallsyms hides its addresses; run "
            "as root or with CAP_SYSLOG, and set kernel.kptr_restrict below 2");
    case FINDING_KERNEL_SYMBOLS_UNREADABLE:
        return mem_printf("kernel frames of running threads are unnamed: cannot read "
                          "/proc/kallsyms: %s; run as root on the host",
                          detail);
    case FINDING_FIX_DWARF:
        return mem_printf("%s: %s", detail, fix ?: wording_of_kind(FINDING_FIX_DEBUG_PACKAGE));
    default:
        return NULL;
    }
}
