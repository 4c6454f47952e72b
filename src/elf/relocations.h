/* The dynamic relocations of an image, and the pointers and strings in its data. */
#pragma once

#include "arch/tls.h"
#include "elf/image.h"
#include "elf/ranges.h"

struct relocation {
    uint64_t address; /* of the word that the loader fills in */
    enum relocation_kind kind;
    uint32_t symbol; /* in the dynamic symbol table, or 0 for something of the image's own */
    int64_t addend;
};

/** A zeroed one is empty. */
struct relocations {
    struct image *image;
    VEC(struct relocation) entries; /* by address; none is RELOCATION_OTHER */
    uint64_t symbols, strings;      /* where the dynamic tables are */
};

/** The first program header of @type, or NULL. */
const GElf_Phdr *image_segment_of_type(const struct image *image, uint32_t type);

/** Read what can be read. @image is borrowed. */
struct relocations relocations_read(struct image *image);
void relocations_free(struct relocations *relocations);

/** The dynamic symbol that @relocation refers to. False if it has none. */
bool relocations_symbol(const struct relocations *relocations, const struct relocation *relocation,
                        GElf_Sym *symbol_ret);

/** Whether @symbol, from relocations_symbol(), is called @name. */
bool relocations_symbol_is(const struct relocations *relocations, const GElf_Sym *symbol,
                           const char *name);

/** The word at @address as it would be in an image loaded without a bias, or 0. */
uint64_t relocations_word(const struct relocations *relocations, uint64_t address);

/** The addresses of the first few words that point to the string @text. The caller frees them. */
address_list relocations_find_string_users(const struct relocations *relocations, const char *text);
