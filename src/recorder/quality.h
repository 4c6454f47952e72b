/* What the recording cost the target, and how far it can be trusted. */
#pragma once

#include "profile/profile.h"
#include "sampler/options.h"
#include "sampler/protocol.h"

#define QUALITY_PAUSE_BUCKETS 1280

/** A zeroed one is empty. */
struct quality {
    uint32_t pauses[QUALITY_PAUSE_BUCKETS]; /* a histogram, with 32 buckets to each doubling */
    int64_t stops, paused_ns, longest_ns;
    int64_t short_burst_threads;
    int64_t skewed_burst_threads; /* whose bursts may be longer, but not enough for interrupts */
};

void quality_add_pause(struct quality *quality, int64_t pause_ns);

/** Note a thread's last totals, and how often it was stopped. */
void quality_add_thread(struct quality *quality, const struct thread_totals *totals, int64_t stops,
                        int64_t observed_ns);

/** Leave only what has happened since the @earlier copy was made. */
void quality_subtract(struct quality *quality, const struct quality *earlier);
void quality_subtract_totals(struct sampler_totals *totals, const struct sampler_totals *earlier);

/** Fill in the profile's quality, and warn of whatever skews it. */
void quality_report(const struct quality *quality, const struct sampler_options *options,
                    const struct sampler_totals *totals, struct profile *profile);
