/*
 * runtime/ holds all that is particular to a language's runtime. Each has a folder that defines one
 * `struct runtime`, and a row in table.c; other code reaches them only through table.h. A process
 * can have several. Beside them is the perf map, by which any JIT compiler can name its code.
 */
#pragma once

#include "alloc/site_totals.h"
#include "elf/source_frame.h"
#include "profile/states.h"
#include "runtime/goroutines.h"
#include "runtime/reader.h"
#include "unwind/hooks.h"

/** Of the code that it makes while it runs. */
struct runtime_jit {
    bool always_compiles; /* so there will be such code, even if there is none yet */
    bool may_omit_frame_pointer;
    bool map_is_snapshot; /* its perf map is written on request, and then goes out of date */

    /** What to do to get a perf map from process @pid. The caller frees it. */
    char *(*map_fix)(pid_t pid);
};

/** Of the locks in which a deadlock could hide from us. */
struct runtime_locks {
    bool are_hidden;     /* a thread that waits for one looks like one that waits for work */
    bool are_semaphores; /* those of the C library, which have no owner */

    /** A command that checks the hidden ones of process @pid. The caller frees it. */
    char *(*check_command)(pid_t pid);
};

/** All but the first two fields may be left out. */
struct runtime {
    const char *name; /* as its users call it */

    /** Whether the binary @image is, or contains, this runtime. Never go by a file's name. */
    bool (*is_in)(struct image *image);

    /** Add what its frames need to the plan for each thread. False to be asked again later. */
    bool (*plan)(const struct address_space *space, struct capture_plan *plan);

    /* For a runtime whose binaries have tables of their own, which stripping leaves in. */
    const struct unwind_hooks *unwind;
    /** Append the calls at @address, the innermost inlined one first. False if it has none. */
    bool (*name_frames)(struct image *image, uint64_t address, source_frames *frames);
    /** What cannot be read of the tables of @image, as a sentence for the user; or NULL. */
    const char *(*describe_gap)(struct image *image);
    enum language language;            /* of those calls */
    goroutine_lister *list_goroutines; /* for a dump */

    /* For a runtime that interprets or compiles its language as it runs. */
    const struct frame_reader *reader;
    /**
     * Whether the native @function of @image is its own, and so shows only under --native.
     * @function is demangled, or NULL if it has no name. Without this, all of a binary that the
     * runtime is in counts. Is asked of every binary, so that launchers can be included.
     */
    bool (*is_machinery)(struct image *image, const char *function);

    const struct alloc_source *const *counters; /* the best first, and then NULL */
    const struct site_totals_source *memory_profile;
    bool uses_malloc; /* for much of its heap, so that the preload library has something to count */
    const struct runtime_jit *jit;
    struct runtime_locks locks;
};
