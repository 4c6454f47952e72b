#pragma once

#include <stdint.h>
#include <stdio.h>

#include "util/error.h"
#include "util/vec.h"

typedef VEC(uint8_t) byte_list;

bool gzip_has_magic(const uint8_t *bytes, size_t size);

/** Store how much @bytes decompress to, or anything above @limit. This takes no memory. */
struct error *gzip_measure(const uint8_t *bytes, size_t size, size_t limit, size_t *total_ret);

/** Append the first @limit bytes of that. */
struct error *gzip_inflate_start(const uint8_t *bytes, size_t size, size_t limit, byte_list *out);

/** Append what @bytes decompress to, refusing more than @limit bytes. */
struct error *gzip_inflate(const uint8_t *bytes, size_t size, size_t limit, byte_list *out);

/** Write @bytes compressed. The same bytes always give the same file. */
struct error *gzip_write(FILE *out, const uint8_t *bytes, size_t size);
