/* The counts of Go's memory profile, against a model of how its runtime keeps them. */
#include "runtime/go/buckets.h"
#include "unit.h"
#include "util/random.h"

#define SIZE 48
#define ROUNDS 2000

struct model {
    uint64_t allocations[4], frees[4]; /* the published set, and the three of the cycles */
    uint64_t cycle, allocated, published_kept, pending_kept[3];
};

static void allocate(struct model *model, uint64_t kept, uint64_t garbage)
{
    uint64_t set = (model->cycle + 2) % 3;
    model->allocations[1 + set] += kept + garbage;
    model->pending_kept[set] += kept;
    model->allocated += kept + garbage;
}

/** Marking ends, the set before is published, and the sweep frees this cycle's garbage. */
static void collect(struct model *model)
{
    uint64_t done = ++model->cycle % 3, swept = (model->cycle + 1) % 3;
    model->allocations[0] += model->allocations[1 + done];
    model->frees[0] += model->frees[1 + done];
    model->published_kept += model->pending_kept[done];
    model->allocations[1 + done] = model->frees[1 + done] = model->pending_kept[done] = 0;
    model->frees[1 + swept] = model->allocations[1 + swept] - model->pending_kept[swept];
}

static struct go_counts read_model(const struct model *model, size_t per_set, uint64_t *seed)
{
    uint64_t words[GO_COUNTS_MAX_WORDS];
    for (size_t i = 0; i < GO_COUNTS_MAX_WORDS; i++) {
        size_t set = i / per_set, field = i % per_set;
        words[i] = set >= 4 ? random_next(seed) /* the next bucket */
                            : (field % 2 ? model->frees : model->allocations)[set] *
                                  (field < 2 ? 1 : SIZE);
    }
    ck_assert_uint_eq(go_counts_guess_words(words, SIZE), 4 * per_set);
    struct go_counts counts;
    ck_assert(go_counts_parse(words, 4 * per_set, &counts));
    ck_assert_uint_eq(counts.allocated, model->allocated);
    return counts;
}

START_TEST(only_what_is_kept_counts_as_kept_in_either_layout)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round, per_set = round % 2 ? 2 : 4;
        uint64_t most_kept = round % 3 ? 50 : 0, most_garbage = round % 5 ? 5000 : 0;
        struct model model = {0};
        allocate(&model, 1000, 0);
        for (uint64_t cycles = random_below(&seed, 4); cycles; cycles--)
            collect(&model);
        struct go_counts start = read_model(&model, per_set, &seed);
        for (uint64_t cycles = random_below(&seed, 9); cycles; cycles--) {
            allocate(&model, random_below(&seed, most_kept), random_below(&seed, most_garbage));
            collect(&model);
        }
        struct go_counts now = read_model(&model, per_set, &seed);
        uint64_t truth = model.published_kept > 1000 ? model.published_kept - 1000 : 0;
        if (!most_garbage)
            ck_assert_uint_eq(go_counts_kept(&start, &now), truth);
        else if (start.judged)
            ck_assert_uint_le(go_counts_kept(&start, &now), truth);
    }
}

START_TEST(impossible_counts_are_refused)
{
    struct go_counts counts;
    ck_assert(!go_counts_parse((uint64_t[8]){3, 4}, 8, &counts));
    ck_assert(!go_counts_parse((uint64_t[8]){3, 1, UINT64_MAX}, 8, &counts));
    ck_assert_uint_eq(go_counts_guess_words((uint64_t[GO_COUNTS_MAX_WORDS]){0}, SIZE), 0);
}

UNIT_MAIN("go", only_what_is_kept_counts_as_kept_in_either_layout, impossible_counts_are_refused)
