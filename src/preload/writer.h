/* SPDX-License-Identifier: MIT */
/* Appends samples to the ring. */
#pragma once

#include "lease.h"
#include "site_key.h"

/** Append a sample with the stack of @caller. Returns how many bytes of stack that took. */
INTERNAL size_t writer_publish(const struct caller *caller, uint64_t weight_bytes,
                               struct site_trailer trailer, const struct lease_terms *terms);

#define WRITER_FULL 64

/** How much of the ring the fastest reader has yet to read, from 0 to WRITER_FULL. */
INTERNAL unsigned writer_backlog(const struct lease_terms *terms);
