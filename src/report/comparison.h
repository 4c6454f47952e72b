/* What changed between two profiles. Shares are compared, so their lengths do not matter. */
#pragma once

#include "report/basis.h"
#include "report/notices.h"
#include "report/shown.h"

enum diff_side {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES,
};

struct diff {
    const struct profile *profiles[DIFF_SIDES];
    const char *names[DIFF_SIDES];
};

struct side {
    struct labels *labels;
    enum measure measure;
    double total; /* 0 if it was idle */
    struct basis basis;
};

/** @weight as a share of @side. Nothing has a share of an idle one. */
static inline double side_share(const struct side *side, double weight)
{
    return side->total > 0 ? weight / side->total : 0;
}

/** A function's shares of each side. */
struct change {
    const char *function;
    double self[DIFF_SIDES], total[DIFF_SIDES];
};

struct comparison {
    struct shown_profile shown[DIFF_SIDES];
    const struct diff *diff;
    struct side sides[DIFF_SIDES];
    VEC(struct change) changes; /* the largest first */
    struct notices notices;     /* of a side that is idle or has few samples */
};

static inline double share_growth(const double shares[DIFF_SIDES])
{
    return shares[DIFF_AFTER] - shares[DIFF_BEFORE];
}

/**
 * Borrows @diff. Fails with ERROR_EMPTY if both sides are idle, or if one has no weight for another
 * reason; free it all the same.
 */
struct error *comparison_make(struct comparison *comparison, const struct diff *diff,
                              const struct report_options *options);
void comparison_free(struct comparison *comparison);

/** Label @number of @side among the labels of the earlier side, which serve for both. */
uint32_t comparison_label(const struct comparison *comparison, int side, uint32_t number);

typedef void comparison_writer(FILE *out, const struct comparison *comparison,
                               const struct report_options *options);
