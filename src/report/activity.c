#include "report/activity.h"

#include "report/libc_frames.h"
#include "report/measure.h"
#include "util/text.h"
#include "util/text_stream.h"

#define MAX_SITE_NAME_BYTES (2 * KIB) /* each stack may have a site of its own */

/** The names tell the C library's frames in a static binary. */
static bool is_c_library(const struct label *label)
{
    static const char *const names[] = {
        "__GI_", "__libc_",  "__futex_",   "__lll_", "__pthread_",    "___pthread_", "futex_",
        "lll_",  "pthread_", "__new_sem_", "_L_",    "do_futex_wait", NULL};
    return libc_frames_is_file(label->module) || text_starts_with_any(label->text, names);
}

static bool is_wrapper(const struct label *label)
{
    static const char *const names[] = {"std::", "<std::", "core::", "<core::", "__gthread_", NULL};
    return text_starts_with_any(label->text, names);
}

struct call_path activity_call_path(const struct labels *labels, const struct profile_stack *stack,
                                    const char *system_call)
{
    AUTO_VEC label_path path = {0};
    struct profile_stack user = profile_user_stack(labels->profile, stack);
    labels_append_stack(labels, &user, &path);
    const struct label *all = labels->all.items;
    size_t outermost = stack->incomplete_reason ? 1 : 0, call = path.count - 1;

    bool in_library = is_c_library(&all[path.items[call]]);
    while (in_library && call > outermost && is_c_library(&all[path.items[call - 1]]))
        call--;
    if (call == outermost)
        call = path.count - 1;
    const char *name = all[path.items[call]].text;
    if (in_library)
        name = libc_frames_public_name(name);
    /* The C library's syscall() makes any call, so its name says no more than an address does. */
    bool says_nothing = strcmp(name, "syscall") == 0 || all[path.items[call]].kind == LABEL_UNNAMED;
    struct call_path result = {.call = system_call && says_nothing ? system_call : name};
    size_t start = outermost + (stack->incomplete_reason ? 0 : activity_start_depth(labels, &path));
    while (call > outermost + 1 && is_wrapper(&all[path.items[call - 1]]))
        call--;
    while (call > outermost && (call > start || !result.callers.count))
        VEC_PUSH(&result.callers, path.items[--call]);
    return result;
}

static char *join_path(const struct labels *labels, struct call_path path, size_t callers)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    for (size_t i = 0; i <= MIN(path.callers.count, callers); i++) {
        AUTO_FREE char *name = label_cut(
            i ? labels_text(labels, path.callers.items[i - 1]) : path.call, MAX_SITE_NAME_BYTES);
        fprintf(out, "%s%s", i ? " < " : "", name);
    }
    VEC_FREE(&path.callers);
    return text_stream_close(&stream);
}

char *activity_call_site(const struct labels *labels, const struct profile_stack *stack)
{
    const struct profile_thread *thread = &labels->profile->threads.items[stack->thread];
    bool is_last = thread->last_stack == stack - labels->profile->stacks.items;
    return join_path(labels, activity_call_path(labels, stack, is_last ? thread->wait.call : NULL),
                     1);
}

char *activity_call_chain(const struct labels *labels, const struct profile_stack *stack,
                          size_t callers)
{
    struct call_path path = activity_call_path(labels, stack, NULL);
    size_t own = 0;
    VEC_FOREACH (label, &path.callers) {
        if (labels->all.items[*label].kind != LABEL_UNNAMED && !activity_is_library(labels, *label))
            path.callers.items[own++] = *label;
    }
    path.callers.count = own ?: path.callers.count;
    if (!callers && own)
        path.call = labels_text(labels, path.callers.items[0]);
    return join_path(labels, path, callers);
}

static bool is_launcher(const struct label *label)
{
    /* gcc leaves the namespace out of templates that it has inlined around a lambda. */
    static const char *const names[] = {"runtime.goexit", "runtime.main", "__invoke",
                                        "_M_invoke",      "<alloc::",     NULL};
    return is_c_library(label) || is_wrapper(label) || strcmp(label->text, "_start") == 0 ||
           text_starts_with_any(label->text, names) ||
           (label->module && text_starts_with(label->module, "libstdc++."));
}

size_t activity_start_depth(const struct labels *labels, const label_path *path)
{
    const struct label *all = labels->all.items;
    size_t depth = 0;
    for (; depth < path->count; depth++) {
        const struct label *label = &all[path->items[depth]];
        bool is_invoker = strcmp(label->text, "operator()") == 0 && depth + 1 < path->count &&
                          text_starts_with(all[path->items[depth + 1]].text, "_M_invoke");
        bool is_stripped_start = !depth && label->kind == LABEL_UNNAMED && path->count > 1 &&
                                 is_c_library(&all[path->items[1]]);
        if (!is_launcher(label) && !is_invoker && !is_stripped_start)
            break;
    }
    return depth;
}

bool activity_is_library(const struct labels *labels, uint32_t number)
{
    static const char *const names[] = {"operator new", "operator delete", "__gnu_cxx::", "alloc::",
                                        "__rust_",      "runtime.",        "java.",       "jdk.",
                                        "sun.",         "System.",         NULL};
    const struct label *label = &labels->all.items[number];
    return label->language == LANGUAGE_KERNEL || label->is_standard ||
           text_starts_with_any(label->text, names) ||
           activity_start_depth(labels, &(label_path){&number, 1, 1});
}

size_t activity_allocator_depth(const struct labels *labels, const label_path *path)
{
    static const char *const names[] = {
        "operator new", "__gnu_cxx::", "alloc::", "<alloc::", "__rust_", "__rdl_", NULL};
    size_t own = path->count - activity_start_depth(labels, path);
    for (size_t depth = 0; depth < own; depth++) {
        const struct label *label = &labels->all.items[path->items[path->count - 1 - depth]];
        if (label->kind == LABEL_MARKER)
            break;
        if (!is_c_library(label) && !is_wrapper(label) && !text_starts_with_any(label->text, names))
            return depth;
    }
    return 0;
}

uint32_t activity_allocating_label(const struct labels *labels, const struct profile_stack *stack)
{
    AUTO_VEC label_path path = {0};
    labels_append_stack(labels, stack, &path);
    return path.items[path.count - 1 - activity_allocator_depth(labels, &path)];
}

const char *activity_state_words(enum thread_state state)
{
    if (state == THREAD_STATE_UNKNOWN || state == THREAD_SLEEPING)
        return "waiting";
    return state == THREAD_DISK_SLEEP ? "in disk sleep" : thread_state_name(state);
}

static uint64_t hash_user_place(const struct profile *profile, const struct profile_stack *stack)
{
    struct profile_stack user = profile_user_stack(profile, stack);
    uint64_t hash = hash_mix(hash_mix(0, user.thread), (uintptr_t)user.incomplete_reason);
    for (size_t level = 0; level < user.depth; level++)
        hash = hash_mix(hash, profile->stack_locations.items[user.first_location + level]);
    return hash;
}

struct activity_place activity_longest_place(const struct profile *profile, const bool *chosen)
{
    AUTO_VEC VEC(struct activity_place) places = {0};
    AUTO(int_map_free) struct int_map by_hash = {0};
    VEC_RESERVE(&places, 1);
    VEC_FOREACH (stack, &profile->stacks) {
        if (!chosen[stack->thread])
            continue;
        uint64_t hash = hash_user_place(profile, stack), index = places.count;
        if (!int_map_get(&by_hash, hash, &index)) {
            int_map_put(&by_hash, hash, index);
            VEC_PUSH(&places, (struct activity_place){.stack = stack});
        }
        struct activity_place *place = &places.items[index];
        place->wall_ns += measure_stack(MEASURE_WALL, stack);
        place->cpu_ns += measure_stack(MEASURE_CPU, stack);
        if (profile->threads.items[stack->thread].last_stack == stack - profile->stacks.items)
            place->stack = stack;
    }
    struct activity_place longest = {0};
    VEC_FOREACH (place, &places) {
        if (place->wall_ns > longest.wall_ns)
            longest = *place;
    }
    return longest;
}
