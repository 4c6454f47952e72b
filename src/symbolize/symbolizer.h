/* Names the addresses of one binary from the best source that it has for each. */
#pragma once

#include "elf/image.h"
#include "profile/catalog.h"

struct symbolizer;

/** Reads nothing yet. @image is borrowed. */
struct symbolizer *symbolizer_new(struct image *image);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_CLEANUP(struct symbolizer *, symbolizer_free)

/**
 * Give the catalog's location @index its function, line and inlined calls, or else the start of its
 * function. What it has already is replaced only by something that says as much.
 */
void symbolizer_name(struct symbolizer *symbolizer, struct catalog *catalog, uint32_t index);

/** Why DWARF that was needed could not be read, or NULL. */
const struct error *symbolizer_dwarf_error(const struct symbolizer *symbolizer);

/** Give back the memory that is cheap to fill again. */
void symbolizer_trim(struct symbolizer *symbolizer);
