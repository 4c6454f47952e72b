/*
 * Compressed sections: zlib and zstd, and the older .zdebug_ kind. libelf cannot be stopped halfway
 * through one, and before 0.189 it knows no zstd.
 */
#pragma once

#include <gelf.h>

#include "util/debug_budget.h"
#include "util/error.h"

struct compressed_section {
    Elf_Scn *section;
    Elf_Data *data;
    bool is_zstd, has_gnu_name;
    const uint8_t *packed;
    size_t packed_size, size;
};

/** Read the header of @section, which has SHF_COMPRESSED or else @has_gnu_name. */
struct error *compressed_open(Elf_Scn *section, bool has_gnu_name,
                              struct compressed_section *compressed_ret);

/**
 * Unpack it into the `size` bytes at @buffer, which libelf gives as its contents from then on.
 * Fails also if @task has to stop.
 */
struct error *compressed_unpack(const struct compressed_section *compressed, void *buffer,
                                const struct debug_task *task);
