#include "report/wording/fixed.h"

const char *wording_of_kind(enum finding_kind kind)
{
    static const char *const words[FINDING_KIND_COUNT] = {
        [FINDING_FILE_CUT_SHORT] = "the file ends in the middle of a sample",
        [FINDING_STACK_NOT_RECORDED] = "the file has no callers: use perf record -g",
        [FINDING_STACK_PERF_LIMIT] = "perf stops at 127 frames",
        [FINDING_STACK_PERF_FAILED] = "perf could not unwind further",
        [FINDING_SUMS_OVERFLOWED] =
            "some sums are more than 63 bits hold, so totals and shares may be wrong",

        [FINDING_STACK_NEEDS_REGISTER] = "a frame needs a register that is unknown without a stop",
        [FINDING_STACK_NEEDS_BYTES] = "the stack goes on beyond what was copied",
        [FINDING_STACK_BEYOND_CLOCK] =
            "the stack goes on beyond what the kernel copies without a stop",
        [FINDING_STACK_LEFT] = "the callers are on another stack",
        [FINDING_STACK_UNKNOWN_CODE] = "an address is in no known code",
        [FINDING_STACK_NO_RULE] = "the code has no unwind information and no frame pointer",
        [FINDING_STACK_DAMAGED] = "a return address is damaged",
        [FINDING_STACK_TOO_DEEP] = "the stack is deeper than 65,536 frames",
        [FINDING_STACK_NO_MAPPINGS] = "the process ended before its mappings were read",
        [FINDING_STACK_LIBRARY_REPLACED] = "one library took another's place around this moment",
        [FINDING_STACK_MARKED] = "marked so in the file",
        [FINDING_STACK_RUNTIME_UNREADABLE] = "the runtime's record of a frame is gone or damaged",
        [FINDING_STACK_IN_HEAP] = "the runtime has moved the callers into its heap",
        [FINDING_STACK_CUT_BY_RUNTIME] = "the runtime's memory profile keeps no more frames",
        [FINDING_STACK_ON_THREAD] = "a running goroutine's stack is that of its thread",
        [FINDING_STACK_KEPT_CHANGING] = "the stack changed each time that it was read",
        [FINDING_STACK_OVER_LIMIT] =
            "the limit on time or distinct stacks for goroutines was reached",

        [FINDING_COUNTERS_NEED_PRELOAD] =
            "no counters; start the program with LD_PRELOAD=libattach-prof.so",
        [FINDING_COUNTERS_NEED_HEADER] =
            "no counters; build the program with <attach-prof/counters.h>",
        [FINDING_SITES_NEED_SOURCE] = "sites take --probe or libattach-prof.so",
        [FINDING_SITES_LATE] = ("probes take a moment to place in each process, and what it "
                                "allocated before that is missing"),
        [FINDING_SITES_NOT_PROBED] = "the program ended before the probes were in place",
        [FINDING_SITES_OLD_LIBRARY] = ("its libattach-prof.so is too old to follow blocks; "
                                       "as root, add --probe, or restart it with this release's"),
        [FINDING_SITES_NO_COLLECTION] =
            "what is live is known only two garbage collections later; record for longer",

        [FINDING_FIX_RUN_AS_ROOT] = "run as root",
        [FINDING_FIX_COPY_THE_FILE] = "run as root, or pass --debug-dir with a copy",
        [FINDING_FIX_DEBUG_PACKAGE] = "install its debug package or pass --debug-dir",
        [FINDING_FIX_UNSTRIPPED_BUILD] = "run a build that is not stripped",
        [FINDING_FIX_DEBUG_BUILD] = "build it with -g, or pass --debug-dir",
        [FINDING_FIX_UNWIND_TABLES] =
            "install its debug package, or build it with -fasynchronous-unwind-tables",

        [FINDING_GLIBC_LOCKS] = "glibc's pthread mutexes, write-held rwlocks and pthread_join",
    };
    return words[kind];
}
