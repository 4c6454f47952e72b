/* The samples in the text of `perf script`, one after another. */
#pragma once

#include "store/perf_syntax.h"

struct perf_sample {
    struct perf_heading heading;
    VEC(struct perf_frame) frames; /* innermost first */
    size_t line;                   /* at which it begins */
    bool has_chain;                /* or else it has at most the one frame of its heading */
    bool is_unended;               /* the text ends within its chain, for all we know */
};

/** A pass over a text. */
struct perf_samples {
    struct lines lines;
    bool skips_frames;
    unsigned layout; /* which fields the headings have */
    struct perf_sample sample;

    /* What has been passed so far, other than samples. */
    struct slice host;
    int64_t epoch_ns; /* the time of day at which perf's clock was 0, or unknown */
    size_t announced_events;
    int64_t lost_samples;
    bool is_cut; /* the last line was, and so was left out */
};

/** Whether @text starts like the output of `perf script`. */
bool perf_samples_recognize(struct slice text);

struct perf_samples perf_samples_of(struct slice text, bool skips_frames);
void perf_samples_free(struct perf_samples *samples);

/** Read the next sample into samples->sample, and store whether there was one. */
struct error *perf_samples_next(struct perf_samples *samples, bool *found_ret);
