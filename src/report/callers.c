#include "report/callers.h"

#include "report/activity.h"

#define NEARLY_ALL 0.95
#define NOTABLE_SHARE 0.1

/** The callers in one stack, from the innermost, and then PROFILE_NONE. */
struct chain {
    uint32_t labels[CALLERS_MAX_NAMES];
    double weight;
};

typedef VEC(struct chain) chain_list;

/** An address leads nowhere, but a runtime's unknown frames hide the very caller that is sought. */
static bool is_bare_address(const struct label *label)
{
    return label->kind == LABEL_UNNAMED && !language_is_managed(label->language);
}

static bool has_label(const struct chain *chain, uint32_t label)
{
    for (size_t i = 0; i < CALLERS_MAX_NAMES; i++) {
        if (chain->labels[i] == label)
            return true;
    }
    return false;
}

/** A function counts once, so that a recursion leads to whoever began it. @skipped may be NULL. */
static struct chain chain_of(const label_path *path, const bool *skipped)
{
    struct chain chain = {.labels = {[0 ... CALLERS_MAX_NAMES - 1] = PROFILE_NONE}};
    uint32_t leaf = path->items[path->count - 1];
    size_t length = 0;
    for (size_t i = path->count; i-- > 0 && length < CALLERS_MAX_NAMES;) {
        uint32_t label = path->items[i];
        if (label != leaf && !(skipped && skipped[label]) && !has_label(&chain, label))
            chain.labels[length++] = label;
    }
    return chain;
}

/** Sort the stacks into @chains, which has a list for each of the first @count @functions. */
static void collect_chains(const struct labels *labels, const function_totals *functions,
                           size_t count, enum measure measure, chain_list *chains)
{
    AUTO_FREE bool *is_skipped = mem_alloc(labels->all.count, sizeof(bool));
    AUTO_FREE chain_list **by_leaf = mem_alloc(labels->all.count, sizeof(void *));
    VEC_FOREACH (function, functions)
        is_skipped[function->label] = activity_is_library(labels, function->label) ||
                                      is_bare_address(&labels->all.items[function->label]);
    for (size_t i = 0; i < count; i++)
        by_leaf[functions->items[i].label] = &chains[i];

    AUTO_VEC label_path path = {0};
    VEC_FOREACH (stack, &labels->profile->stacks) {
        uint32_t leaf = labels_leaf(labels, stack);
        if (!by_leaf[leaf] || measure_stack(measure, stack) <= 0)
            continue;
        path.count = 0;
        labels_append_stack(labels, stack, &path);
        struct chain chain = chain_of(&path, is_skipped);
        /* A collector's thread or a stripped program may have no other callers. */
        if (chain.labels[0] == PROFILE_NONE && is_skipped[leaf])
            chain = chain_of(&path, NULL);
        chain.weight = measure_stack(measure, stack);
        VEC_PUSH(by_leaf[leaf], chain);
    }
}

struct caller {
    uint32_t label;
    double weight;
};

typedef VEC(struct caller) caller_list;

static int compare_callers(const void *left, const void *right)
{
    const struct caller *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->label, b->label);
}

/** The callers at @depth in @chains, the heaviest first. Only the chains through that one stay. */
static void follow_heaviest(chain_list *chains, size_t depth, caller_list *callers)
{
    AUTO(int_map_free) struct int_map positions = {0};
    VEC_RESERVE(callers, 1);
    VEC_FOREACH (chain, chains) {
        uint64_t position = callers->count;
        if (chain->labels[depth] == PROFILE_NONE)
            continue;
        if (!int_map_get(&positions, chain->labels[depth], &position)) {
            int_map_put(&positions, chain->labels[depth], position);
            VEC_PUSH(callers, (struct caller){chain->labels[depth], 0});
        }
        callers->items[position].weight += chain->weight;
    }
    VEC_SORT(callers, compare_callers);
    size_t kept = 0;
    for (size_t i = 0; callers->count && i < chains->count; i++) {
        if (chains->items[i].labels[depth] == callers->items[0].label)
            chains->items[kept++] = chains->items[i];
    }
    chains->count = kept;
}

/** Add a text that is the last one and @name, with @remark in brackets unless it is NULL. */
static void extend(struct callers *callers, const char *separator, const char *name,
                   const char *remark)
{
    size_t count = callers->texts.count;
    char *text = mem_printf("%s%s%s%s%s%s", count ? callers->texts.items[count - 1] : "",
                            count ? separator : "", name, remark ? " (" : "", remark ?: "",
                            remark ? ")" : "");
    VEC_PUSH(&callers->texts, text);
}

static void list_rivals(struct callers *callers, const struct labels *labels,
                        const caller_list *rivals, double self, bool is_thin)
{
    if (is_thin) {
        VEC_PUSH(&callers->texts,
                 mem_printf("%s, ..", labels_text(labels, rivals->items[0].label)));
        return;
    }
    for (size_t i = 0; i < MIN(rivals->count, CALLERS_MAX_NAMES); i++) {
        const struct caller *rival = &rivals->items[i];
        if (!i || rival->weight >= self * NOTABLE_SHARE)
            extend(callers, ", ", labels_text(labels, rival->label),
                   percent_text(rival->weight, self).text);
    }
}

static struct callers describe(const struct labels *labels, chain_list *chains, double self,
                               bool is_thin)
{
    struct callers callers = {0};
    for (size_t depth = 0; depth < CALLERS_MAX_NAMES; depth++) {
        AUTO_VEC caller_list found = {0};
        follow_heaviest(chains, depth, &found);
        if (!found.count)
            break;
        struct caller first = found.items[0];
        const char *name = labels_text(labels, first.label);
        if (depth && (first.label == labels->truncated || strcmp(name, "main") == 0))
            break;
        if (first.weight >= self * NEARLY_ALL) {
            extend(&callers, " < ", name, NULL);
            continue;
        }
        if (!depth)
            list_rivals(&callers, labels, &found, self, is_thin);
        else if (!is_thin && first.weight >= self / 2)
            extend(&callers, " < ", name, percent_text(first.weight, self).text);
        break;
    }
    return callers;
}

void callers_find(callers_list *list, const struct labels *labels, const function_totals *functions,
                  size_t count, struct basis basis)
{
    AUTO_FREE chain_list *chains = mem_alloc(count + 1, sizeof(*chains));
    collect_chains(labels, functions, count, basis.measure, chains);
    double total = measure_total(basis.measure, labels->profile);
    for (size_t i = 0; i < count; i++) {
        double self = functions->items[i].self;
        bool is_thin = basis_is_thin(basis_part(basis, self / total));
        VEC_PUSH(list, describe(labels, &chains[i], self, is_thin));
        VEC_FREE(&chains[i]);
    }
}

void callers_free(callers_list *list)
{
    VEC_FOREACH (callers, list) {
        VEC_FOREACH (text, &callers->texts)
            free(*text);
        VEC_FREE(&callers->texts);
    }
    VEC_FREE(list);
}
