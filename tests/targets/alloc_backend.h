/* How the threads of alloc_workers.c allocate. Each backend knows the true figures by itself. */
#pragma once

#include <stdint.h>

struct figures {
    uint64_t bytes, freed_bytes, count;
};

/** Allocate in proportion to @amount, and return the calling thread's figures. */
struct figures backend_work(uint64_t amount);
