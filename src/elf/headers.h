/* The headers that a binary has both in its file and, once loaded, in memory. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#define HEADERS_MAX_SEGMENTS 64
#define BUILD_ID_MAX_BYTES 64

struct build_id {
    size_t size; /* 0 if there is none */
    unsigned char bytes[BUILD_ID_MAX_BYTES];
};

struct elf_headers {
    GElf_Ehdr file;
    GElf_Phdr segments[HEADERS_MAX_SEGMENTS];
    size_t segment_count;
    struct build_id build_id;
    uint64_t build_id_position; /* where its bytes were read */
};

enum headers_layout {
    HEADERS_IN_FILE,   /* positions are file offsets */
    HEADERS_IN_MEMORY, /* positions count from the loaded file header */
};

/** Copy exactly @size bytes from @position. */
typedef bool headers_reader(void *source, uint64_t position, void *buffer, size_t size);

/** False unless @source is a 64-bit little-endian program or library. */
bool headers_read(headers_reader *reader, void *source, enum headers_layout layout,
                  struct elf_headers *headers_ret);

/** The first segment of @type, or NULL. */
const GElf_Phdr *headers_find_segment(const struct elf_headers *headers, uint32_t type);

/** The loadable segment whose bytes from the file hold @address, or NULL. */
const GElf_Phdr *headers_segment_at(const struct elf_headers *headers, uint64_t address);

/** The ELF address at which the file header is loaded. */
uint64_t headers_base_address(const struct elf_headers *headers);

/** Find the build id among @notes, and store its offset there. */
bool build_id_from_notes(const unsigned char *notes, size_t size, uint64_t alignment,
                         struct build_id *id_ret, size_t *offset_ret);

/** In hexadecimal, which the caller frees, or NULL if there is none. */
char *build_id_text(const struct build_id *id);

bool build_id_equal(const struct build_id *a, const struct build_id *b);
