/* How much of each mapping is resident. The kernel walks the page tables to say so. */
#pragma once

#include <stdio.h>

#include "proc/maps.h"
#include "util/hash.h"

/** A zeroed one is empty. */
struct smaps {
    struct maps maps;
    struct int_map resident; /* bytes, by the start of a mapping */
    int64_t swapped_bytes;   /* of all mappings */
};

/** Fill the empty @smaps. Call smaps_free() either way. */
struct error *smaps_read(struct process *process, struct smaps *smaps);

/** Likewise from @text. Skips lines that make no sense. */
void smaps_parse(FILE *text, struct smaps *smaps);

int64_t smaps_resident_bytes(const struct smaps *smaps, const struct mapping *mapping);

void smaps_free(struct smaps *smaps);
