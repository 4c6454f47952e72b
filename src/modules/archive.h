/* A binary that is stored, uncompressed, inside another file: a zip, a tar, or a program. */
#pragma once

#include <stdint.h>

/**
 * An anonymous file with a copy of the ELF file at @offset of @fd, or -1. libelf and libdw need one
 * that begins with its header. It takes its size from *@budget_bytes, and fails if that is less.
 */
int archive_copy_member(int fd, uint64_t offset, uint64_t *budget_bytes);

/** What a zip or tar file calls the member whose data is at @offset, or NULL. The caller frees. */
char *archive_member_name(int fd, uint64_t offset);
