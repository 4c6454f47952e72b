#include "profile/finding.h"

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[FINDING_KIND_COUNT] = {
        [FINDING_TEXT] = "text",
        [FINDING_RECORDING_FAILED] = "recording_failed",
        [FINDING_CHILD_REFUSED] = "child_refused",
        [FINDING_PROCESSES_LEFT_OUT] = "processes_left_out",
        [FINDING_FILES_LEFT_OUT] = "files_left_out",
        [FINDING_WORK_IN_CHILDREN] = "work_in_children",
        [FINDING_MISSED_TICKS] = "missed_ticks",
        [FINDING_LATE_TICKS] = "late_ticks",
        [FINDING_RATE_DROPPED] = "rate_dropped",
        [FINDING_REFUSED_STOPS] = "refused_stops",
        [FINDING_DROPPED_SNAPSHOTS] = "dropped_snapshots",
        [FINDING_SHORT_BURSTS] = "short_bursts",
        [FINDING_THREADS_UNSAMPLED] = "threads_unsampled",
        [FINDING_CLOCKS_REFUSED] = "clocks_refused",
        [FINDING_LEFT_ALONE] = "left_alone",
        [FINDING_KERNEL_TIME_UNSEEN] = "kernel_time_unseen",
        [FINDING_KERNEL_CHAINS_DENIED] = "kernel_chains_denied",
        [FINDING_FROZEN] = "frozen",
        [FINDING_FOREIGN_UNIT] = "foreign_unit",
        [FINDING_EVENTS_LEFT_OUT] = "events_left_out",
        [FINDING_PERF_LOST] = "perf_lost",
        [FINDING_FILE_CUT_SHORT] = "file_cut_short",
        [FINDING_STACK_NOT_RECORDED] = "stack_not_recorded",
        [FINDING_STACK_PERF_LIMIT] = "stack_perf_limit",
        [FINDING_STACK_PERF_FAILED] = "stack_perf_failed",
        [FINDING_SUMS_OVERFLOWED] = "sums_overflowed",
        [FINDING_STACK_NEEDS_REGISTER] = "stack_needs_register",
        [FINDING_STACK_NEEDS_BYTES] = "stack_needs_bytes",
        [FINDING_STACK_BEYOND_CLOCK] = "stack_beyond_clock",
        [FINDING_STACK_LEFT] = "stack_left",
        [FINDING_STACK_UNKNOWN_CODE] = "stack_unknown_code",
        [FINDING_STACK_RUNTIME_UNREADABLE] = "stack_runtime_unreadable",
        [FINDING_STACK_IN_HEAP] = "stack_in_heap",
        [FINDING_STACK_CUT_BY_RUNTIME] = "stack_cut_by_runtime",
        [FINDING_STACK_ON_THREAD] = "stack_on_thread",
        [FINDING_STACK_KEPT_CHANGING] = "stack_kept_changing",
        [FINDING_STACK_OVER_LIMIT] = "stack_over_limit",
        [FINDING_GOROUTINES_UNREADABLE] = "goroutines_unreadable",
        [FINDING_GOROUTINES_LEFT_OUT] = "goroutines_left_out",
        [FINDING_RUNTIME_UNREADABLE] = "runtime_unreadable",
        [FINDING_RUNTIME_CAVEAT] = "runtime_caveat",
        [FINDING_STACK_NO_RULE] = "stack_no_rule",
        [FINDING_STACK_DAMAGED] = "stack_damaged",
        [FINDING_STACK_TOO_DEEP] = "stack_too_deep",
        [FINDING_STACK_NO_MAPPINGS] = "stack_no_mappings",
        [FINDING_STACK_LIBRARY_REPLACED] = "stack_library_replaced",
        [FINDING_STACK_MARKED] = "stack_marked",
        [FINDING_COUNTERS_NEED_PRELOAD] = "counters_need_preload",
        [FINDING_COUNTERS_NEED_HEADER] = "counters_need_header",
        [FINDING_COUNTERS_MANAGED_HEAP] = "counters_managed_heap",
        [FINDING_COUNTERS_NO_SYMBOL] = "counters_no_symbol",
        [FINDING_COUNTERS_NO_SOURCE] = "counters_no_source",
        [FINDING_COUNTERS_UNREADABLE] = "counters_unreadable",
        [FINDING_COUNTERS_REPLACED] = "counters_replaced",
        [FINDING_COUNTERS_LOST] = "counters_lost",
        [FINDING_SITES_UNREADABLE] = "sites_unreadable",
        [FINDING_SITES_UNMANAGED] = "sites_unmanaged",
        [FINDING_SITES_LOST] = "sites_lost",
        [FINDING_SITES_LATE] = "sites_late",
        [FINDING_SITES_UNTIMED] = "sites_untimed",
        [FINDING_SITES_LAPSED] = "sites_lapsed",
        [FINDING_SITES_BEFORE_EXEC] = "sites_before_exec",
        [FINDING_SITES_ONLY_MALLOC] = "sites_only_malloc",
        [FINDING_SITES_NOT_PROBED] = "sites_not_probed",
        [FINDING_SITES_UNFOLLOWED] = "sites_unfollowed",
        [FINDING_SITES_OVER_BUDGET] = "sites_over_budget",
        [FINDING_SITES_UNCOLLECTED] = "sites_uncollected",
        [FINDING_SITES_NEED_SOURCE] = "sites_need_source",
        [FINDING_SITES_NOT_PRELOADED] = "sites_not_preloaded",
        [FINDING_SITES_MANAGED_HEAP] = "sites_managed_heap",
        [FINDING_SITES_NOT_ASKED] = "sites_not_asked",
        [FINDING_SITES_OLD_LIBRARY] = "sites_old_library",
        [FINDING_SITES_NO_COLLECTION] = "sites_no_collection",
        [FINDING_MODULE_STRIPPED] = "module_stripped",
        [FINDING_MODULE_UNOPENED] = "module_unopened",
        [FINDING_MODULE_OVERWRITTEN] = "module_overwritten",
        [FINDING_DEBUG_FILE_REFUSED] = "debug_file_refused",
        [FINDING_DWZ_FILE_MISSING] = "dwz_file_missing",
        [FINDING_DWARF_UNREADABLE] = "dwarf_unreadable",
        [FINDING_DOWNLOAD_FAILED] = "download_failed",
        [FINDING_UNNAMED_JIT_CODE] = "unnamed_jit_code",
        [FINDING_DEBUG_FILE_PRIVATE] = "debug_file_private",
        [FINDING_LINES_LEFT_OUT] = "lines_left_out",
        [FINDING_TABLES_LEFT_OUT] = "tables_left_out",
        [FINDING_DEBUG_FILE_LEFT_OUT] = "debug_file_left_out",
        [FINDING_PERF_MAP_LEFT_OUT] = "perf_map_left_out",
        [FINDING_MORE_LEFT_OUT] = "more_left_out",
        [FINDING_KERNEL_STACKS_DENIED] = "kernel_stacks_denied",
        [FINDING_KERNEL_STACKS_ABSENT] = "kernel_stacks_absent",
        [FINDING_KERNEL_STACKS_UNREADABLE] = "kernel_stacks_unreadable",
        [FINDING_KERNEL_SYMBOLS_HIDDEN] = "kernel_symbols_hidden",
        [FINDING_KERNEL_SYMBOLS_UNREADABLE] = "kernel_symbols_unreadable",
        [FINDING_FIX_RUN_AS_ROOT] = "fix_run_as_root",
        [FINDING_FIX_COPY_THE_FILE] = "fix_copy_the_file",
        [FINDING_FIX_DEBUG_PACKAGE] = "fix_debug_package",
        [FINDING_FIX_UNSTRIPPED_BUILD] = "fix_unstripped_build",
        [FINDING_FIX_DEBUG_BUILD] = "fix_debug_build",
        [FINDING_FIX_UNWIND_TABLES] = "fix_unwind_tables",
        [FINDING_FIX_DWARF] = "fix_dwarf",
        [FINDING_FUTEX_WORD] = "futex_word",
        [FINDING_MUTEX] = "mutex",
        [FINDING_RWLOCK] = "rwlock",
        [FINDING_CONDITION] = "condition",
        [FINDING_SEMAPHORE] = "semaphore",
        [FINDING_LOCKED_ELSEWHERE] = "locked_elsewhere",
        [FINDING_THREAD] = "thread",
        [FINDING_THREAD_END] = "thread_end",
        [FINDING_PATH] = "path",
        [FINDING_DESCRIPTOR] = "descriptor",
        [FINDING_DESCRIPTORS] = "descriptors",
        [FINDING_CHILD] = "child",
        [FINDING_CHILDREN] = "children",
        [FINDING_VFORK_CHILD] = "vfork_child",
        [FINDING_DEADLOCK] = "deadlock",
        [FINDING_ABANDONED_LOCK] = "abandoned_lock",
        [FINDING_UNKNOWN_HOLDER] = "unknown_holder",
        [FINDING_HIDDEN_LOCKS] = "hidden_locks",
        [FINDING_GLIBC_LOCKS] = "glibc_locks",
        [FINDING_RUNTIME_LOCK] = "runtime_lock",
        [FINDING_FILE_LOCK] = "file_lock",
        [FINDING_CHILD_END] = "child_end",
        [FINDING_PIPE_ROOM] = "pipe_room",
        [FINDING_PIPE_DATA] = "pipe_data",
        [FINDING_LOCKED_BY] = "locked_by",
        [FINDING_READ_BY] = "read_by",
        [FINDING_WRITTEN_BY] = "written_by",
        [FINDING_CONNECTED_TO] = "connected_to",
        [FINDING_UNCLEAR_CYCLE] = "unclear_cycle",
        [FINDING_LOCKS_CHECKED] = "locks_checked",
    };
    return names[kind];
}

/** Strings and the next finding take part by their interned addresses. */
struct key {
    const struct finding_pool *pool;
    struct finding wanted;
};

static bool matches(const void *opaque, uint32_t position)
{
    const struct key *key = opaque;
    const struct finding *a = key->pool->findings.items[position], *b = &key->wanted;
    return a->kind == b->kind && a->pid == b->pid && a->subject == b->subject &&
           a->detail == b->detail && a->fix == b->fix && a->next == b->next &&
           memcmp(a->values, b->values, sizeof(a->values)) == 0;
}

static uint64_t hash_finding(const struct finding *finding)
{
    const uint64_t words[] = {finding->kind,
                              finding->pid,
                              (uintptr_t)finding->subject,
                              (uintptr_t)finding->detail,
                              (uintptr_t)finding->fix,
                              (uintptr_t)finding->next};
    return hash_bytes(hash_bytes(0, words, sizeof(words)), finding->values,
                      sizeof(finding->values));
}

/** @next is in the pool already. */
static const struct finding *add_link(struct finding_pool *pool, const struct finding *link,
                                      const struct finding *next)
{
    struct key key = {pool, *link};
    key.wanted.subject = string_pool_add(&pool->strings, link->subject);
    key.wanted.detail = string_pool_add(&pool->strings, link->detail);
    key.wanted.fix = string_pool_add(&pool->strings, link->fix);
    key.wanted.next = next;
    uint64_t hash = hash_finding(&key.wanted);
    uint32_t position = hash_index_find(&pool->index, hash, matches, &key);
    if (position != HASH_NONE)
        return pool->findings.items[position];
    struct finding *copy = MEM_NEW(struct finding);
    *copy = key.wanted;
    hash_index_add(&pool->index, hash, pool->findings.count);
    return *VEC_PUSH(&pool->findings, copy);
}

const struct finding *finding_pool_add_chain(struct finding_pool *pool, const struct finding *links,
                                             size_t count)
{
    const struct finding *chain = NULL;
    while (count--)
        chain = add_link(pool, &links[count], chain);
    return chain;
}

const struct finding *finding_pool_add(struct finding_pool *pool, const struct finding *finding)
{
    /* No recursion: a deadlock has as many links as its process has threads. */
    AUTO_VEC VEC(struct finding) links = {0};
    for (; finding; finding = finding->next)
        VEC_PUSH(&links, *finding);
    return finding_pool_add_chain(pool, links.items, links.count);
}

void finding_pool_free(struct finding_pool *pool)
{
    VEC_FOREACH (finding, &pool->findings)
        free(*finding);
    VEC_FREE(&pool->findings);
    hash_index_free(&pool->index);
    string_pool_free(&pool->strings);
}

void finding_list_add(finding_list *list, const struct finding *interned)
{
    VEC_FOREACH (known, list) {
        if (*known == interned)
            return;
    }
    if (interned)
        VEC_PUSH(list, interned);
}
