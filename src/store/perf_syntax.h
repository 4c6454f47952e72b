/*
 * The lines that `perf script` prints. A sample has a heading, and either one frame at the end of
 * that or a call chain below it, innermost first:
 *
 *     pool 1 4121/4125 [003] 897.263965:    2004008 cycles:P:
 *             121d scan+0x13 (inlined)
 *             121d parse+0x13 (/opt/shop)
 *       json.c:210
 *
 * -F and perf's version decide which fields there are, but their order is fixed. The thread's name
 * comes first and may hold anything, so a heading is read in whichever way explains the most of it.
 */
#pragma once

#include "store/lines.h"

/** What a heading lacks is empty or PROFILE_UNKNOWN. */
struct perf_heading {
    struct slice name;
    bool has_id;      /* even if that is -1, for a thread that has gone */
    int64_t pid, tid; /* a single id counts as the thread's */
    int64_t time_ns;  /* by perf's clock */
    int64_t period;
    struct slice event;
    struct slice rest;  /* a tracepoint's arguments, a frame, or a record other than a sample */
    struct slice frame; /* the end of that, if it is one */
};

struct perf_heading perf_heading_parse(struct slice line);

struct perf_frame {
    uint64_t address;
    bool has_symbol;               /* even if that is [unknown] */
    struct slice function, module; /* empty if unknown */
    bool is_unmapped;              /* perf says that it knows no module there */
    bool is_inlined;
    struct slice file;
    int64_t line;
};

/** False unless @line starts with an address. */
bool perf_frame_parse(struct slice line, struct perf_frame *frame_ret);

/** Add to @frame what the @line below it says under -F +srcline, if it is such a line. */
void perf_frame_add_source(struct perf_frame *frame, struct slice line);

/** Parse seconds with 6 to 9 decimals. */
bool perf_time_parse(struct slice word, int64_t *ns_ret);

/** Parse a decimal number that fits. */
bool perf_number_parse(struct slice word, int64_t *number_ret);
