/* How often what we work out from machine code agrees with the CFI. */
#pragma once

#include <check.h>
#include <stdio.h>

#include "elf/ranges.h"

struct score {
    size_t asked, right, wrong;
};

static inline void check_score(const char *method, struct score score, double least_right,
                               double most_wrong)
{
    double right = 100.0 * score.right / score.asked, wrong = 100.0 * score.wrong / score.asked;
    printf("%s: of %zu instructions %.2f%% right, %.2f%% wrong\n", method, score.asked, right,
           wrong);
    fflush(stdout);
    ck_assert(score.asked > 1000 && right >= least_right && wrong <= most_wrong);
}

static inline uint64_t swept_start(void *source, uint64_t address)
{
    return addresses_last_up_to(source, address);
}
