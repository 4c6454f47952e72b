/*
 * The innermost function is often one wrapper for all, such as xmalloc(). So stacks are grouped by
 * it at first, and a group is then divided by its callers for as long as one of them stands out.
 */
#include "report/leak_sites.h"

#include "report/activity.h"
#include "report/basis.h"
#include "report/functions.h"
#include "util/text_width.h"

#define MAX_CHAIN 12
#define STANDS_OUT_IN_SITE 0.25
#define STANDS_OUT_IN_ALL 0.05
#define LEAST_SHARE 0.001
#define MAX_LINES_PER_SITE 3
#define FIGURES_WIDTH 26 /* of the columns before the chain */

struct chain {
    uint32_t labels[MAX_CHAIN], length; /* from the function that allocates, outwards */
    const struct profile_stack *stack;
    size_t skipped; /* the stack's frames before the first of them */
};

/** A run of the sorted chains. */
struct site {
    const struct chain *first, *end, *heaviest;
    uint32_t shared; /* how many labels they have in common */
    double live, allocated;
};

typedef VEC(struct chain) chain_list;
typedef VEC(struct site) site_list;

static struct chain chain_of(const struct labels *labels, const struct profile_stack *stack)
{
    AUTO_VEC label_path path = {0};
    labels_append_stack(labels, stack, &path);
    struct chain chain = {.stack = stack, .skipped = activity_allocator_depth(labels, &path)};
    size_t outermost = activity_start_depth(labels, &path);
    for (size_t i = path.count - chain.skipped;
         i-- > 0 && chain.length < MAX_CHAIN && (i >= outermost || !chain.length);)
        chain.labels[chain.length++] = path.items[i];
    return chain;
}

static uint32_t shared_length(const struct chain *a, const struct chain *b)
{
    uint32_t length = 0;
    while (length < MIN(a->length, b->length) && a->labels[length] == b->labels[length])
        length++;
    return length;
}

static int compare_chains(const void *left, const void *right)
{
    const struct chain *a = left, *b = right;
    uint32_t at = shared_length(a, b);
    return at < MIN(a->length, b->length) ? COMPARE(a->labels[at], b->labels[at])
                                          : COMPARE(a->length, b->length);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return COMPARE(b->live, a->live) ?: COMPARE(a->first, b->first);
}

static double live_bytes(const struct chain *chain)
{
    return measure_stack(MEASURE_LIVE, chain->stack);
}

/** The run from @first on whose chains agree in their label at @depth, or all lack one. */
static struct site take_site(const struct chain *first, const struct chain *end, uint32_t depth)
{
    struct site site = {first, first, first, .shared = first->length};
    for (; site.end < end; site.end++) {
        uint32_t shared = shared_length(first, site.end);
        if (shared <= depth && (first->length > depth || site.end->length > depth))
            break;
        site.shared = shared;
        site.live += live_bytes(site.end);
        site.allocated += measure_stack(MEASURE_ALLOC, site.end->stack);
        if (live_bytes(site.end) > live_bytes(site.heaviest))
            site.heaviest = site.end;
    }
    return site;
}

/** Append the parts of @whole that differ at @depth and keep something, the largest first. */
static void divide(const struct site *whole, uint32_t depth, site_list *parts)
{
    for (const struct chain *next = whole->first; next < whole->end;) {
        struct site part = take_site(next, whole->end, depth);
        if (part.live > 0)
            VEC_PUSH(parts, part);
        next = part.end;
    }
    VEC_SORT(parts, compare_sites);
}

static void find_sites(const chain_list *chains, double total, site_list *sites)
{
    AUTO_VEC site_list open = {0};
    divide(&(struct site){chains->items, .end = chains->items + chains->count}, 0, &open);
    while (open.count) {
        struct site site = open.items[--open.count];
        AUTO_VEC site_list parts = {0};
        if (site.end[-1].length > site.shared)
            divide(&site, site.shared, &parts);
        if (parts.count &&
            parts.items[0].live >= MAX(site.live * STANDS_OUT_IN_SITE, total * STANDS_OUT_IN_ALL))
            VEC_APPEND(&open, parts.items, parts.count);
        else
            VEC_PUSH(sites, site);
    }
    VEC_SORT(sites, compare_sites);
}

static void add_figures(struct table *table, const struct site *site, double total)
{
    table_add(table, text_bytes(site->live).text);
    table_add(table, percent_text(site->live, total).text);
    table_add(table,
              site->allocated >= site->live ? percent_text(site->live, site->allocated).text : "-");
}

/** Add the chain of @site in up to @lines rows, of which the first has its figures already. */
static void add_chain(struct table *table, const struct labels *labels, const struct site *site,
                      size_t lines, int width)
{
    const struct chain *chain = site->heaviest;
    AUTO_FREE char *place = function_line(labels, chain->stack, chain->skipped);
    const char *name = labels_text(labels, chain->labels[0]);
    AUTO_FREE char *line = place ? mem_printf("%s (%s)", name, place) : mem_strdup(name);
    for (uint32_t i = 1; i < site->shared; i++) {
        name = labels_text(labels, chain->labels[i]);
        char *longer = mem_printf("%s < %s", line, name);
        if (lines > 1 && text_width(longer) > width) {
            lines--;
            table_add(table, line);
            for (size_t column = 1; column < table->columns.count; column++)
                table_add(table, "");
            free(longer);
            longer = mem_printf("  < %s", name);
        }
        free(line);
        line = longer;
    }
    table_add(table, line);
}

static void add_chain_column(struct table *table, struct basis basis)
{
    AUTO_FREE char *doubt =
        basis_is_thin(basis) ? mem_printf(" (only %s)", basis_text(basis).text) : NULL;
    AUTO_FREE char *heading = mem_printf("ALLOCATED IN < CALLED FROM%s", doubt ?: "");
    table_add_column(table, heading, COLUMN_TEXT);
}

void leak_sites_list(struct table *table, const struct labels *labels, size_t rows, int columns)
{
    AUTO_VEC chain_list chains = {0};
    VEC_FOREACH (stack, &labels->profile->stacks) {
        if (stack->weights[WEIGHT_LIVE] > 0 || stack->weights[WEIGHT_ALLOC] > 0)
            VEC_PUSH(&chains, chain_of(labels, stack));
    }
    double total = measure_total(MEASURE_LIVE, labels->profile);
    if (total <= 0)
        return;
    VEC_SORT(&chains, compare_chains);
    AUTO_VEC site_list sites = {0};
    find_sites(&chains, total, &sites);

    table_add_column(table, "LIVE", COLUMN_NUMBER);
    table_add_column(table, "SHARE", COLUMN_NUMBER);
    table_add_column(table, "KEPT", COLUMN_NUMBER);
    add_chain_column(table, basis_of(labels->profile, MEASURE_LIVE, NULL));
    struct site rest = {0};
    size_t rest_count = 0;
    VEC_FOREACH (site, &sites) {
        /* --top counts sites, whatever lines they and the rest take. */
        size_t left = labels->top > 0 ? rows + 1 - MIN((size_t)(site - sites.items), rows)
                                      : rows - table_row_count(table);
        bool is_last = site == &sites.items[sites.count - 1];
        bool is_cut =
            labels->top > 0 ? left < 2 : !is_last && (left < 2 || site->live < total * LEAST_SHARE);
        if (rest_count || is_cut) {
            rest.live += site->live;
            rest_count++;
            continue;
        }
        add_figures(table, site, total);
        /* A site gets about its share of the rows. */
        size_t lines = (size_t)((double)rows * site->live / total + 0.5);
        lines = labels->top > 0 ? MAX_LINES_PER_SITE : MIN(lines, left - !is_last);
        add_chain(table, labels, site, MIN(lines, MAX_LINES_PER_SITE), columns - FIGURES_WIDTH);
    }
    if (rest_count) {
        table->dim = true;
        add_figures(table, &rest, total);
        table_addf(table, "%s more site%s", text_count((int64_t)rest_count).text,
                   text_plural((int64_t)rest_count));
    }
}
