/* Holds the lease of libattach-prof.so in a process, and collects the samples that it takes. */
#pragma once

#include "alloc/source.h"
#include "preload/ring.h"
#include "util/vec.h"

struct site_sample {
    struct site_record record;
    unsigned char *stack; /* owned: record.stack_bytes from record.stack_pointer on */
    int64_t collected_ns;
};

typedef VEC(struct site_sample) site_sample_list;

struct site_reader;

/** Leaves *@reader_ret alone if @module is not the library. @process is borrowed. */
struct error *site_reader_open(struct process *process, const struct loaded_module *module,
                               struct site_reader **reader_ret);

/** Ends the lease. Accepts NULL. */
void site_reader_free(struct site_reader *reader);

/** Append the samples that are new to @samples. */
void site_reader_collect(struct site_reader *reader, int64_t now_ns, site_sample_list *samples);

/** Take or renew the lease. False while the library is being loaded, and once it is gone. */
bool site_reader_renew(struct site_reader *reader);

/** How many samples were overwritten before they could be collected. */
uint64_t site_reader_lost(const struct site_reader *reader);
