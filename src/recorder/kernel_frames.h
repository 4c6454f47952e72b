/*
 * Turns the kernel's part of a snapshot into named locations. A location is a symbol and an offset
 * from it, so it is the same whether it came as an address or as text, and on every boot.
 */
#pragma once

#include "sample/snapshot.h"
#include "sample/stream.h"

struct kernel_frames;

typedef VEC(uint32_t) location_list;

/**
 * @stream, which gets the locations and any warnings, is borrowed. So is @kallsyms_path, which is
 * read when the first address needs a name.
 */
struct kernel_frames *kernel_frames_new(struct stream *stream, const char *kallsyms_path);
void kernel_frames_free(struct kernel_frames *kernel);

/** Append the kernel frames of @snapshot, if any, innermost first. A run of unnamed ones is one. */
void kernel_frames_append(struct kernel_frames *kernel, const struct snapshot *snapshot,
                          location_list *locations);
