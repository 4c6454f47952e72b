/* One ELF binary, parsed lazily. All addresses are its own ELF addresses. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

struct image;

struct image_symbol {
    const char *name; /* as stored; lives as long as the image */
    uint64_t address; /* for a thread-local variable, its offset in the module's TLS block */
    uint64_t size;
    unsigned char type; /* STT_FUNC, STT_OBJECT, STT_TLS, ... */
};

/** Parse the file @fd, which the image takes over, even on failure. */
struct error *image_open(int fd, struct image **image_ret);
void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

/** In hexadecimal, or NULL. */
const char *image_build_id(const struct image *image);

/** The program headers. */
const GElf_Phdr *image_segments(const struct image *image, size_t *count_ret);

/** Copy the file's bytes at @address, as far as their segment has any. Returns how many. */
size_t image_read(struct image *image, uint64_t address, void *buffer, size_t size);

/** Find a defined symbol in the dynamic or the full symbol table. */
bool image_find_symbol(struct image *image, const char *name, struct image_symbol *symbol_ret);

/** Find the function or variable that covers @address. */
bool image_symbol_at(struct image *image, uint64_t address, struct image_symbol *symbol_ret);
