/* The answer to "what is this process doing?", as the text and HTML reports both show it. */
#pragma once

#include "report/notices.h"
#include "report/table.h"

/** Every text is printable, apart from the notices. Tables without rows are not shown. */
struct summary {
    char *subject;    /* "checkout (pid 4121)" */
    char *figures;    /* "10.0 s  9 threads  148% CPU  RSS 1.2 GiB (+140 MiB)" */
    char *allocation; /* "allocating 412 MiB/s, net +14 MiB/s (jemalloc)", or NULL */
    struct table processes, threads, waits;
    char *no_functions; /* why no function has weight, or NULL */
    char *quality;      /* "1,471 samples, all stacks complete, ..." */
    char *probes;       /* "probes on 236,750 calls cost 950 ms of CPU", or NULL */
    struct notices notices;
};

/** Summarize the profile of @labels in tables that are short however large it is. */
void summary_build(struct summary *summary, const struct labels *labels, enum measure measure);
void summary_free(struct summary *summary);
#define AUTO_SUMMARY AUTO(summary_free)

/** "checkout (pid 4121)" or "nginx (pid 7) and 3 more processes". Printable; free it. */
char *summary_subject(const struct profile *profile);
