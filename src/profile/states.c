#include "profile/states.h"

#include <string.h>

#include "util/macros.h"

static const char *const states[] = {
    [THREAD_RUNNING] = "running",       [THREAD_SLEEPING] = "sleeping",
    [THREAD_DISK_SLEEP] = "disk_sleep", [THREAD_STOPPED] = "stopped",
    [THREAD_EXITED] = "exited",
};

static const char *const endings[] = {
    [ENDED_BY_DURATION] = "duration",
    [ENDED_BY_TARGET_EXIT] = "target_exit",
    [ENDED_BY_SIGNAL] = "signal",
    [ENDED_BY_OVERHEAD] = "max_overhead",
};

static const char *const languages[LANGUAGE_COUNT] = {
    [LANGUAGE_NATIVE] = "native",
    [LANGUAGE_KERNEL] = "kernel",
    [LANGUAGE_GO] = "go",
    [LANGUAGE_PYTHON] = "python",
    [LANGUAGE_JAVA] = "java",
    [LANGUAGE_DOTNET] = "dotnet",
    [LANGUAGE_JAVASCRIPT] = "javascript",
};

const char *thread_state_name(enum thread_state state)
{
    return states[state];
}

const char *profile_ending_name(enum profile_ending ending)
{
    return endings[ending];
}

const char *language_name(enum language language)
{
    return languages[language];
}

static size_t find_name(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 1; name && i < count; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return 0;
}

enum thread_state thread_state_named(const char *name)
{
    return find_name(states, ARRAY_SIZE(states), name);
}

enum profile_ending profile_ending_named(const char *name)
{
    return find_name(endings, ARRAY_SIZE(endings), name);
}

enum language language_named(const char *name)
{
    return find_name(languages, ARRAY_SIZE(languages), name);
}

const char *profile_mode_name(enum profile_weight weight)
{
    static const char *const modes[] = {[WEIGHT_CPU] = "cpu",
                                        [WEIGHT_WALL] = "wall",
                                        [WEIGHT_ALLOC] = "alloc",
                                        [WEIGHT_LIVE] = "leak"};
    return modes[weight];
}

bool profile_mode_named(const char *name, enum profile_weight *weight_ret)
{
    for (enum profile_weight weight = 0; name && weight < WEIGHT_COUNT; weight++) {
        if (strcmp(name, profile_mode_name(weight)) == 0) {
            *weight_ret = weight;
            return true;
        }
    }
    return false;
}
