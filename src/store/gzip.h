#pragma once

#include <stdio.h>

#include "store/protobuf.h"

bool gzip_has_magic(const uint8_t *bytes, size_t size);

/** Append what @bytes decompress to, refusing more than @limit bytes. */
struct error *gzip_inflate(const uint8_t *bytes, size_t size, size_t limit, pb_buffer *out);

/** Write @bytes compressed. The same bytes always give the same file. */
struct error *gzip_write(FILE *out, const uint8_t *bytes, size_t size);
