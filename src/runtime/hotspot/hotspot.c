/*
 * HotSpot, the Java virtual machine. It describes its own records in tables (layout.h), through
 * which both its counters and its frames are read.
 *
 * Java frames lie on the thread's own stack, among native ones, and their code is in the code cache
 * (code_cache.h). A walk needs nothing of the thread but its snapshot:
 *
 * - An interpreted frame has a frame pointer. Below that are its caller's stack pointer, its Method
 *   (methods.h) and its place in the bytecode. machine.h tells where it is built and taken down.
 * - A compiled frame has a fixed size and no frame pointer, but saves its caller's. Its pc leads to
 *   the calls that were inlined there (nmethod.h, inlining.h).
 * - Stubs and adapters come between these, with frames of any shape or none (walk.h).
 *   Each architecture has its own ways to leave them (steps.h).
 * - Native code calls Java through the call stub. Java calls native code like any other caller,
 *   so CFI leads back to it.
 * - A virtual thread that has been resumed has only its innermost frames on the stack. Their caller
 *   is a stub that fetches the next ones from the heap, and there the walk ends.
 *
 * locks.h tells which lock a blocked thread waits for, and who has it.
 *
 * Classes are unloaded and code is freed, so history.h decides whether an address can be trusted.
 */
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/frames.h"
#include "runtime/runtime.h"

static bool is_in(struct image *image)
{
    return image_exports(image, "JNI_CreateJavaVM");
}

/** The launcher's library defines this function, and the launchers call it. */
static bool knows_launch(struct image *image)
{
    const struct symbol_table *symbols = image_dynamic_symbols(image);
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = symbol_table_name(symbols, i);
        if (name && strcmp(name, "JLI_Launch") == 0)
            return true;
    }
    return false;
}

static void *open_verdict(struct image *image)
{
    return is_in(image) || knows_launch(image) ? image : NULL;
}

static void close_verdict(void *verdict)
{
    (void)verdict;
}

static bool is_machinery(struct image *image, const char *function)
{
    static const struct image_extension verdict = {open_verdict, close_verdict};
    (void)function;
    return image_extension(image, &verdict);
}

static char *map_fix(pid_t pid)
{
    return mem_printf("run jcmd %d Compiler.perfmap", pid);
}

static char *check_command(pid_t pid)
{
    return mem_printf("jcmd %d Thread.print", pid);
}

const struct runtime hotspot_runtime = {
    .name = "Java",
    .is_in = is_in,
    .reader = &hotspot_frames,
    .is_machinery = is_machinery,
    .counters = (const struct alloc_source *const[]){&hotspot_counters, NULL},
    .jit = &(const struct runtime_jit){.always_compiles = true,
                                       .may_omit_frame_pointer = true,
                                       .map_is_snapshot = true,
                                       .map_fix = map_fix},
    .locks = {.are_hidden = true, .check_command = check_command},
};
