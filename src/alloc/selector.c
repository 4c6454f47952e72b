#include "alloc/selector.h"

#include "elf/relocations.h"
#include "util/clock.h"
#include "util/text.h"

/** A source that is not ready is tried at each call for this long, and then only this often. */
#define PATIENCE_NS NS_PER_S

struct candidate {
    struct alloc_choice choice; /* without a reader if it can never be read */
    struct loaded_module module;
    size_t rank;
    struct error *problem;
    int64_t failing_since_ns, next_try_ns;
};

struct alloc_selector {
    struct alloc_target target;
    struct alloc_source_list sources;
    const char *only;
    uint64_t version, last_serial;
    VEC(struct loaded_module) examined;
    VEC(struct candidate) candidates; /* best first */
    size_t chosen_rank;
    uint64_t chosen_serial;
};

static bool is_among(const struct loaded_module *module, const struct loaded_module *modules,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (modules[i].module == module->module && modules[i].bias == module->bias)
            return true;
    }
    return false;
}

/** Takes over @error, which may be NULL. */
static void set_problem(struct candidate *candidate, struct error *error)
{
    error_free(candidate->problem);
    candidate->problem = error;
}

static void close_candidate(struct candidate *candidate)
{
    if (candidate->choice.reader && candidate->choice.source->close)
        candidate->choice.source->close(candidate->choice.reader);
    free(candidate->choice.reader);
    error_free(candidate->problem);
}

static void examine(struct alloc_selector *selector, const struct loaded_module *module, bool late)
{
    /* Every source keeps something per thread, which rules out most modules at no cost. */
    if (!module->module->image || !image_segment_of_type(module->module->image, PT_TLS))
        return;
    for (size_t rank = 0; rank < selector->sources.count; rank++) {
        const struct alloc_source *source = selector->sources.items[rank];
        if (selector->only && strcmp(source->name, selector->only) != 0)
            continue;
        struct candidate candidate = {
            .choice = {.source = source, .serial = ++selector->last_serial, .loaded_late = late},
            .module = *module,
            .rank = rank,
        };
        set_problem(&candidate, source->open(&selector->target, module, &candidate.choice.reader));
        if (candidate.choice.reader || candidate.problem)
            VEC_PUSH(&selector->candidates, candidate);
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    if (a->module.is_program != b->module.is_program)
        return a->module.is_program ? -1 : 1;
    return COMPARE(a->choice.serial, b->choice.serial);
}

static void follow_modules(struct alloc_selector *selector, bool late)
{
    size_t count;
    const struct loaded_module *modules = address_space_modules(selector->target.space, &count);
    selector->version = address_space_version(selector->target.space);

    for (size_t i = selector->candidates.count; i-- > 0;) {
        if (!is_among(&selector->candidates.items[i].module, modules, count)) {
            close_candidate(&selector->candidates.items[i]);
            VEC_SWAP_REMOVE(&selector->candidates, i);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_among(&modules[i], selector->examined.items, selector->examined.count))
            examine(selector, &modules[i], late);
    }
    selector->examined.count = 0;
    VEC_APPEND(&selector->examined, modules, count);
    VEC_SORT(&selector->candidates, compare_candidates);
}

struct alloc_selector *alloc_selector_new(const struct alloc_target *target,
                                          const struct alloc_source_list *sources, const char *only)
{
    struct alloc_selector *selector = MEM_NEW(struct alloc_selector);
    selector->target = *target;
    selector->sources = *sources;
    selector->only = target->symbol && !only ? alloc_source_symbol.name : only;
    selector->chosen_rank = selector->sources.count;
    follow_modules(selector, false);
    return selector;
}

void alloc_selector_free(struct alloc_selector *selector)
{
    VEC_FOREACH (candidate, &selector->candidates)
        close_candidate(candidate);
    VEC_FREE(&selector->candidates);
    VEC_FREE(&selector->examined);
    free(selector);
}

static bool is_ready(struct candidate *candidate, int64_t now_ns, bool thorough)
{
    if (!candidate->choice.reader || (now_ns < candidate->next_try_ns && !thorough))
        return false;
    if (!candidate->problem)
        candidate->failing_since_ns = now_ns;
    set_problem(candidate, candidate->choice.source->prepare(candidate->choice.reader, thorough));
    if (candidate->problem && now_ns - candidate->failing_since_ns > PATIENCE_NS)
        candidate->next_try_ns = now_ns + PATIENCE_NS;
    return !candidate->problem;
}

const struct alloc_choice *alloc_selector_choose(struct alloc_selector *selector, int64_t now_ns,
                                                 bool thorough)
{
    if (selector->version != address_space_version(selector->target.space))
        follow_modules(selector, true);

    VEC_FOREACH (candidate, &selector->candidates) {
        if (candidate->rank > selector->chosen_rank)
            break;
        if (is_ready(candidate, now_ns, thorough)) {
            selector->chosen_rank = candidate->rank;
            selector->chosen_serial = candidate->choice.serial;
            return &candidate->choice;
        }
        /* A passing failure must not hand over to another module of the same rank. */
        if (candidate->choice.serial == selector->chosen_serial)
            break;
    }
    return NULL;
}

bool alloc_selector_obstacle(const struct alloc_selector *selector, struct finding *why_ret)
{
    VEC_FOREACH (candidate, &selector->candidates) {
        if (candidate->rank < selector->chosen_rank && candidate->problem) {
            *why_ret = (struct finding){FINDING_COUNTERS_UNREADABLE,
                                        .subject = module_display_name(candidate->module.module),
                                        .detail = candidate->problem->message};
            return true;
        }
    }
    return false;
}

struct finding alloc_selector_explain(const struct alloc_selector *selector)
{
    struct finding obstacle;
    if (alloc_selector_obstacle(selector, &obstacle))
        return obstacle;
    if (selector->target.symbol)
        return (struct finding){FINDING_COUNTERS_NO_SYMBOL, .subject = selector->target.symbol};
    if (selector->only)
        return (struct finding){FINDING_COUNTERS_NO_SOURCE, .subject = selector->only};

    VEC_FOREACH (module, &selector->examined) {
        if (text_starts_with(text_base_name(module->module->path), "ld-"))
            return (struct finding){.kind = FINDING_COUNTERS_NEED_PRELOAD};
    }
    return (struct finding){.kind = FINDING_COUNTERS_NEED_HEADER};
}
