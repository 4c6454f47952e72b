/* The hash table of a binary's dynamic symbols, which answers without loading them. */
#pragma once

#include "elf/file.h"

struct gnu_hash {
    const struct elf_file *file;
    uint64_t symbols, names; /* these and the next are ELF addresses */
    uint64_t filter, buckets, chains;
    uint32_t bucket_count, first_hashed, filter_words;
};

/** False if @file, which is borrowed, has no such table. */
bool gnu_hash_open(const struct elf_file *file, struct gnu_hash *hash_ret);

/** How many dynamic symbols there are, which is stated nowhere else; 0 if the table is damaged. */
size_t gnu_hash_count_symbols(const struct gnu_hash *hash);

/** Whether it defines the symbol @name. */
bool gnu_hash_defines(const struct gnu_hash *hash, const char *name);
