/* SPDX-License-Identifier: MIT */
/*
 * Publishing attach-prof's counters from a C program that has allocation functions of its own.
 *
 *     cc -O2 -pthread counters.c -Wl,--export-dynamic-symbol=attach_prof_counters
 *     yes | head -1000 | attach-prof -- ./a.out >/dev/null
 */
#include <attach-prof/counters.h>
#include <stdio.h>
#include <stdlib.h>

ATTACH_PROF_DEFINE_COUNTERS;

static void *counted_malloc(size_t size)
{
    void *block = malloc(size);
    if (block) {
        attach_prof_counters.allocated_bytes += size;
        attach_prof_counters.allocations++;
    }
    return block;
}

static void counted_free(void *block, size_t size)
{
    if (block)
        attach_prof_counters.freed_bytes += size;
    free(block);
}

int main(void)
{
    puts("ready: each line of input allocates 1,000 blocks of 1,000 bytes");
    fflush(stdout);
    for (char line[80]; fgets(line, sizeof(line), stdin);) {
        for (int i = 0; i < 1000; i++)
            counted_free(counted_malloc(1000), 1000);
        puts("done");
        fflush(stdout);
    }
    return 0;
}
