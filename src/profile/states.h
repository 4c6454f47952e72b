/* States, endings, weights and languages, in the words of files, JSON and the command line. */
#pragma once

#include <stdbool.h>

enum thread_state {
    THREAD_STATE_UNKNOWN,
    THREAD_RUNNING,
    THREAD_SLEEPING,
    THREAD_DISK_SLEEP,
    THREAD_STOPPED,
    THREAD_EXITED,
};

enum profile_ending {
    ENDING_UNKNOWN, /* of a dump, a merge or a foreign file */
    ENDED_BY_DURATION,
    ENDED_BY_TARGET_EXIT,
    ENDED_BY_SIGNAL,
    ENDED_BY_OVERHEAD, /* the probes had used up their budget */
};

/** What a stack can be weighed by. */
enum profile_weight {
    WEIGHT_CPU,   /* nanoseconds on a core */
    WEIGHT_WALL,  /* nanoseconds, running or not */
    WEIGHT_ALLOC, /* bytes, from samples taken inside the allocator */
    WEIGHT_LIVE,  /* those of them that were not freed by the end of the recording */
    WEIGHT_COUNT,
};

enum language {
    LANGUAGE_UNKNOWN,
    LANGUAGE_NATIVE,
    LANGUAGE_KERNEL,
    LANGUAGE_GO,
    /* From here on, a runtime runs the code and has native frames of its own around it. */
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_DOTNET,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_COUNT,
};

static inline bool language_is_managed(enum language language)
{
    return language >= LANGUAGE_PYTHON;
}

/** Such as "disk_sleep", "target_exit" and "native"; NULL for unknown. */
const char *thread_state_name(enum thread_state state);
const char *profile_ending_name(enum profile_ending ending);
const char *language_name(enum language language);

/** The reverse. Any other @name, and NULL, is unknown. */
enum thread_state thread_state_named(const char *name);
enum profile_ending profile_ending_named(const char *name);
enum language language_named(const char *name);

/** What -m calls @weight, and the reverse, which is false for any other @name and for NULL. */
const char *profile_mode_name(enum profile_weight weight);
bool profile_mode_named(const char *name, enum profile_weight *weight_ret);
