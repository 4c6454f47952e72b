/* The size of glibc's heap, at a cost that suits a recording: a few words are read. */
#pragma once

#include "modules/address_space.h"

struct heap_meter;

/** @space is borrowed. glibc need not be loaded yet. */
struct heap_meter *heap_meter_new(struct address_space *space);
void heap_meter_free(struct heap_meter *meter);

/**
 * The bytes that malloc has from the system, in its arenas and as mapped blocks. False if that is
 * unknown, as when another allocator serves the program. Makes no page of the process resident.
 */
bool heap_meter_read(struct heap_meter *meter, int64_t *bytes_ret);
