/* SPDX-License-Identifier: MIT */
/*
 * C++'s operators new and delete, by their mangled names. A C++ runtime builds its own on malloc(),
 * where they are counted, so those are only passed on. jemalloc and tcmalloc bring operators that
 * never reach malloc(), and these are counted here.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "blocks.h"
#include "first.h"
#include "sanitizers.h"
#include "sites.h"

enum new_flags {
    NEW_PLAIN = 0,
    NEW_ALIGNED = 1,
    NEW_NOTHROW = 2,
};

#define FOR_EACH_OPERATOR(NEW, DELETE)                                                             \
    NEW(_Znwm, NEW_PLAIN)                                                                          \
    NEW(_Znam, NEW_PLAIN)                                                                          \
    NEW(_ZnwmRKSt9nothrow_t, NEW_NOTHROW)                                                          \
    NEW(_ZnamRKSt9nothrow_t, NEW_NOTHROW)                                                          \
    NEW(_ZnwmSt11align_val_t, NEW_ALIGNED)                                                         \
    NEW(_ZnamSt11align_val_t, NEW_ALIGNED)                                                         \
    NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED | NEW_NOTHROW)                             \
    NEW(_ZnamSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED | NEW_NOTHROW)                             \
    DELETE(_ZdlPv)                                                                                 \
    DELETE(_ZdaPv)                                                                                 \
    DELETE(_ZdlPvm)                                                                                \
    DELETE(_ZdaPvm)                                                                                \
    DELETE(_ZdlPvRKSt9nothrow_t)                                                                   \
    DELETE(_ZdaPvRKSt9nothrow_t)                                                                   \
    DELETE(_ZdlPvSt11align_val_t)                                                                  \
    DELETE(_ZdaPvSt11align_val_t)                                                                  \
    DELETE(_ZdlPvmSt11align_val_t)                                                                 \
    DELETE(_ZdaPvmSt11align_val_t)                                                                 \
    DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                    \
    DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define AS_INDEX(symbol, ...) OPERATOR##symbol,
#define AS_NAME(symbol, ...) #symbol,

enum operator_index {
    FOR_EACH_OPERATOR(AS_INDEX, AS_INDEX) OPERATOR_COUNT
};

static const char *const names[] = {FOR_EACH_OPERATOR(AS_NAME, AS_NAME)};

/*
 * Every operator takes a size or a block, and up to two more words: an alignment, a size, or a
 * reference to std::nothrow. Passing all three on, whether or not they were given, serves them all.
 */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

/* The last two are for a program without a C++ runtime, which a plugin may bring later. */
enum route {
    ROUTE_UNKNOWN,
    ROUTE_PASS_ON,
    ROUTE_COUNT,
    ROUTE_MALLOC,
    ROUTE_PLUGIN, /* the program replaces some operators, which the runtime's others must reach */
};

static enum route routes[OPERATOR_COUNT];
static void *functions[OPERATOR_COUNT];

static void set_route(enum operator_index index, enum route route, void *function)
{
    STORE(functions[index], function);
    __atomic_store_n(&routes[index], route, __ATOMIC_RELEASE);
}

static bool program_replaces_operators(void)
{
    for (int i = 0; i < OPERATOR_COUNT; i++) {
        if (!in_same_module(first_find(names[i]), names))
            return true;
    }
    return false;
}

/* At the start and all at once: a later dlsym() would free the program's text from dlerror(). */
__attribute__((constructor)) static void find_routes(void)
{
    next_ready();
    /* What the search allocates is not the program's. */
    struct attach_prof_counters before = attach_prof_counters;
    bytes_until_sample = INT64_MAX;
    enum route without_next =
        !has_sanitizer() && program_replaces_operators() ? ROUTE_PLUGIN : ROUTE_MALLOC;
    for (int i = 0; i < OPERATOR_COUNT; i++) {
        void *function = dlsym(RTLD_NEXT, names[i]);
        bool is_allocators =
            !has_sanitizer() && in_same_module(function, (const void *)next.malloc);
        set_route(i,
                  is_allocators ? ROUTE_COUNT
                  : function    ? ROUTE_PASS_ON
                                : without_next,
                  function);
    }
    /* The first call formats the message of a failure, and the second frees it. */
    dlerror();
    dlerror();
    attach_prof_counters = before;
    sites_restart();
}

static void *find_in_plugin_runtime(enum operator_index index)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof(runtimes) / sizeof(runtimes[0]); i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        void *function = runtime ? dlsym(runtime, names[index]) : NULL;
        if (function)
            return function;
    }
    return NULL;
}

static NOINLINE enum route settle_route(enum operator_index index)
{
    /* Another library's constructor can run before ours. */
    if (LOAD(routes[index]) == ROUTE_UNKNOWN)
        find_routes();
    if (LOAD(routes[index]) == ROUTE_PLUGIN) {
        void *function = find_in_plugin_runtime(index);
        set_route(index, function ? ROUTE_PASS_ON : ROUTE_MALLOC, function);
    }
    return __atomic_load_n(&routes[index], __ATOMIC_ACQUIRE);
}

ALWAYS_INLINE enum route route_of(enum operator_index index)
{
    enum route route = __atomic_load_n(&routes[index], __ATOMIC_ACQUIRE);
    return UNLIKELY(route == ROUTE_UNKNOWN || route == ROUTE_PLUGIN) ? settle_route(index) : route;
}

ALWAYS_INLINE void *run_new(enum operator_index index, int flags, size_t size, size_t second,
                            size_t third)
{
    enum route route = route_of(index);
    new_function *function = (new_function *)LOAD(functions[index]);
    if (route == ROUTE_PASS_ON)
        return function(size, second, third);
    if (route == ROUTE_COUNT)
        return COUNTED(function(size, second, third));

    void *block;
    if (!next_ready())
        block = flags & NEW_ALIGNED ? next.memalign(second, size) : next.malloc(size);
    else if (flags & NEW_ALIGNED)
        block = COUNTED_ALIGNED(next.memalign(second, size));
    else
        block = COUNTED(next.malloc(size));
    if (block)
        return block;
    /* Only a C++ runtime can run the new-handler and throw std::bad_alloc. */
    function = (new_function *)find_in_plugin_runtime(index);
    if (!function && !(flags & NEW_NOTHROW))
        abort();
    return function ? function(size, second, third) : NULL;
}

ALWAYS_INLINE void run_delete(enum operator_index index, void *block, size_t second, size_t third)
{
    enum route route = route_of(index);
    if (route == ROUTE_MALLOC) {
        free(block);
        return;
    }
    delete_function *function = (delete_function *)LOAD(functions[index]);
    if (route == ROUTE_PASS_ON || !block) {
        function(block, second, third);
        return;
    }
    if (blocks_may_have(block))
        blocks_remove(block);
    /* Assigned, not added: some of jemalloc's operators do go through our free(). */
    uint64_t freed_bytes = attach_prof_counters.freed_bytes + block_size(block);
    function(block, second, third);
    attach_prof_counters.freed_bytes = freed_bytes;
}

#define DEFINE_NEW(symbol, flags)                                                                  \
    EXPORT new_function symbol;                                                                    \
    void *symbol(size_t size, size_t second, size_t third)                                         \
    {                                                                                              \
        return run_new(OPERATOR##symbol, flags, size, second, third);                              \
    }

#define DEFINE_DELETE(symbol)                                                                      \
    EXPORT delete_function symbol;                                                                 \
    void symbol(void *block, size_t second, size_t third)                                          \
    {                                                                                              \
        run_delete(OPERATOR##symbol, block, second, third);                                        \
    }

FOR_EACH_OPERATOR(DEFINE_NEW, DEFINE_DELETE)
