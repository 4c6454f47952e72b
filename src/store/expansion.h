/*
 * A small file can stand for a vast profile. Compression repeats bytes, and indexes repeat what
 * they refer to: one name for a million frames, or one deep stack for a million threads. Work
 * follows the repeats, so they must stay in proportion to the file.
 */
#pragma once

#include "store/input.h"
#include "util/gzip.h"

/** Append what the gzipped @file holds to @content, unless that is out of proportion. */
struct error *expansion_inflate(const uint8_t *file, size_t file_size, byte_list *content);

/** Check the frames and names that @profile repeats. Its file decompressed to @content_size. */
struct error *expansion_check(const struct profile *profile, size_t file_size, size_t content_size);
