/* SPDX-License-Identifier: MIT */
/*
 * C++'s operators new and delete, by their mangled names. A C++ runtime builds its own on malloc(),
 * where they are counted, so those are only passed on. jemalloc and tcmalloc bring operators that
 * never reach malloc(), and these are counted here.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "preload.h"

/*
 * Every operator takes a size or a block, and up to two more words: an alignment, a size, or a
 * reference to std::nothrow. Passing all three on, whether or not they were given, serves them all.
 */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

enum route {
    ROUTE_UNKNOWN,
    ROUTE_PASS_ON, /* to a C++ runtime, or to the program's own replacement */
    ROUTE_COUNT,   /* the allocator's own operator */
    ROUTE_MALLOC,  /* there is no next one: C++ came with a plugin that was loaded RTLD_LOCAL */
};

struct next_operator {
    const char *name;
    void *function;
    enum route route;
};

static __attribute__((noinline)) enum route find_route(struct next_operator *entry)
{
    /* What the search allocates is not the program's. */
    struct attach_prof_counters before = attach_prof_counters;
    void *function = dlsym(RTLD_NEXT, entry->name);
    enum route route = ROUTE_MALLOC;
    if (function) {
        route = next_ready() && next_defines(function) ? ROUTE_COUNT : ROUTE_PASS_ON;
    } else {
        /* The first call formats the message, and the second frees it. */
        dlerror();
        dlerror();
    }
    attach_prof_counters = before;
    STORE(entry->function, function);
    __atomic_store_n(&entry->route, route, __ATOMIC_RELEASE);
    return route;
}

ALWAYS_INLINE enum route route_of(struct next_operator *entry)
{
    enum route route = __atomic_load_n(&entry->route, __ATOMIC_ACQUIRE);
    return UNLIKELY(route == ROUTE_UNKNOWN) ? find_route(entry) : route;
}

/** Only a C++ runtime can run the new-handler and throw std::bad_alloc. */
static new_function *find_plugin_runtime(const char *name)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof(runtimes) / sizeof(runtimes[0]); i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        void *function = runtime ? dlsym(runtime, name) : NULL;
        if (function)
            return (new_function *)function;
    }
    return NULL;
}

enum new_flags {
    NEW_PLAIN = 0,
    NEW_ALIGNED = 1,
    NEW_NOTHROW = 2,
};

ALWAYS_INLINE void *run_new(struct next_operator *entry, int flags, size_t size, size_t second,
                            size_t third)
{
    enum route route = route_of(entry);
    new_function *function = (new_function *)LOAD(entry->function);
    if (route == ROUTE_PASS_ON)
        return function(size, second, third);
    if (route == ROUTE_COUNT)
        return COUNTED(function(size, second, third));

    void *block = NULL;
    if (next_ready())
        block = COUNTED(flags & NEW_ALIGNED ? next.memalign(second, size) : next.malloc(size));
    if (block)
        return block;
    function = find_plugin_runtime(entry->name);
    if (!function && !(flags & NEW_NOTHROW))
        abort();
    return function ? function(size, second, third) : NULL;
}

ALWAYS_INLINE void run_delete(struct next_operator *entry, void *block, size_t second, size_t third)
{
    enum route route = route_of(entry);
    if (route == ROUTE_MALLOC) {
        free(block);
        return;
    }
    if (route == ROUTE_COUNT && block)
        attach_prof_counters.freed_bytes += block_size(block);
    ((delete_function *)LOAD(entry->function))(block, second, third);
}

#define DEFINE_NEW(symbol, flags)                                                                  \
    EXPORT new_function symbol;                                                                    \
    void *symbol(size_t size, size_t second, size_t third)                                         \
    {                                                                                              \
        static struct next_operator entry = {.name = #symbol};                                     \
        return run_new(&entry, flags, size, second, third);                                        \
    }

#define DEFINE_DELETE(symbol)                                                                      \
    EXPORT delete_function symbol;                                                                 \
    void symbol(void *block, size_t second, size_t third)                                          \
    {                                                                                              \
        static struct next_operator entry = {.name = #symbol};                                     \
        run_delete(&entry, block, second, third);                                                  \
    }

DEFINE_NEW(_Znwm, NEW_PLAIN)
DEFINE_NEW(_Znam, NEW_PLAIN)
DEFINE_NEW(_ZnwmRKSt9nothrow_t, NEW_NOTHROW)
DEFINE_NEW(_ZnamRKSt9nothrow_t, NEW_NOTHROW)
DEFINE_NEW(_ZnwmSt11align_val_t, NEW_ALIGNED)
DEFINE_NEW(_ZnamSt11align_val_t, NEW_ALIGNED)
DEFINE_NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED | NEW_NOTHROW)
DEFINE_NEW(_ZnamSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED | NEW_NOTHROW)

DEFINE_DELETE(_ZdlPv)
DEFINE_DELETE(_ZdaPv)
DEFINE_DELETE(_ZdlPvm)
DEFINE_DELETE(_ZdaPvm)
DEFINE_DELETE(_ZdlPvRKSt9nothrow_t)
DEFINE_DELETE(_ZdaPvRKSt9nothrow_t)
DEFINE_DELETE(_ZdlPvSt11align_val_t)
DEFINE_DELETE(_ZdaPvSt11align_val_t)
DEFINE_DELETE(_ZdlPvmSt11align_val_t)
DEFINE_DELETE(_ZdaPvmSt11align_val_t)
DEFINE_DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DEFINE_DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
