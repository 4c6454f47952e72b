/* What a summary says about memory. Each text is the caller's to free, and not yet printable. */
#pragma once

#include "report/measure.h"
#include "report/notices.h"
#include "report/usage.h"

/** "RSS 1.2 GiB (+140 MiB, heap +132 MiB)", or NULL. */
char *memory_figures(const struct usage *total);

/** The line below the figures: how much is allocated, or under -m leak kept. May be NULL. */
char *memory_headline(const struct profile *profile, const struct usage *total,
                      enum measure measure);

/** How many samples stand behind @measure, if it is one of bytes; else unknown. */
int64_t memory_sampled_blocks(const struct profile *profile, enum measure measure);

/** Add what a reader of the bytes of @measure could otherwise get wrong. */
void memory_add_notices(const struct profile *profile, const struct usage *total,
                        enum measure measure, struct notices *notices);
