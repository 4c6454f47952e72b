/* The command line, parsed and checked. Strings point into argv. */
#pragma once

#include "cli/option_table.h"
#include "proc/selector.h"
#include "recorder/allocations.h"
#include "report/condition.h"
#include "report/times.h"
#include "store/formats.h"

typedef VEC(const char *) string_list;

struct options {
    enum command command;
    bool help, version, quiet, verbose;

    pid_list pids; /* those of -p, and then those that the selectors have matched */
    size_t given_pid_count;
    VEC(struct selector) selectors;
    char **operands; /* the command to start, or the files to read; ended by NULL */
    size_t operand_count;
    bool subprocesses;
    string_list thread_filters;

    int64_t duration_ns; /* 0: until the target exits or a signal comes */
    int frequency_hz;
    double max_overhead; /* a fraction of a thread's time, or 0 for no limit */
    bool no_stop, kernel;
    struct allocation_options allocation;
    string_list debug_directories;
    bool debuginfod;
    condition_list conditions; /* of --fail-on or --when */
    int64_t before_ns, after_ns, captures;
    struct time_point from, to;
    const char *event; /* of perf's, or NULL */

    string_list outputs;
    const struct report_format *format; /* NULL unless -f was given */
    struct report_options report;
    bool mode_given;
};

/** Fails with ERROR_USAGE. Call options_free() either way. */
struct error *options_parse(int argc, char **argv, struct options *options_ret);
void options_free(struct options *options);

/** Whether @pid, which points into the pids, was found by a selector rather than given. */
static inline bool options_is_match(const struct options *options, const pid_t *pid)
{
    return (size_t)(pid - options->pids.items) >= options->given_pid_count;
}

/** Whether -m asks for allocation sites. */
static inline bool options_weigh_bytes(const struct options *options)
{
    return options->report.weight == WEIGHT_ALLOC || options->report.weight == WEIGHT_LIVE;
}
