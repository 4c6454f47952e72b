#include "elf/gnu_hash.h"

#include <string.h>

#include "util/memory.h"

#define MAX_CHAIN 4096

static bool read_at(const struct gnu_hash *hash, uint64_t address, void *buffer, size_t size)
{
    return elf_file_read_address(hash->file, address, buffer, size) == size;
}

bool gnu_hash_open(const struct elf_file *file, struct gnu_hash *hash_ret)
{
    struct {
        uint32_t bucket_count, first_hashed, filter_words, shift;
    } header;
    uint64_t address = elf_file_dynamic_value(file, DT_GNU_HASH);
    *hash_ret = (struct gnu_hash){.file = file};
    if (!address || !read_at(hash_ret, address, &header, sizeof(header)))
        return false;
    hash_ret->symbols = elf_file_dynamic_value(file, DT_SYMTAB);
    hash_ret->names = elf_file_dynamic_value(file, DT_STRTAB);
    hash_ret->filter = address + sizeof(header);
    hash_ret->buckets = hash_ret->filter + header.filter_words * sizeof(uint64_t);
    hash_ret->chains = hash_ret->buckets + header.bucket_count * sizeof(uint32_t);
    hash_ret->bucket_count = header.bucket_count;
    hash_ret->first_hashed = header.first_hashed;
    hash_ret->filter_words = header.filter_words;
    return true;
}

/** The hash of symbol @index, whose lowest bit is set if it ends a chain. */
static bool read_link(const struct gnu_hash *hash, size_t index, uint32_t *link_ret)
{
    return read_at(hash, hash->chains + (index - hash->first_hashed) * sizeof(*link_ret), link_ret,
                   sizeof(*link_ret));
}

size_t gnu_hash_count_symbols(const struct gnu_hash *hash)
{
    AUTO_FREE uint32_t *buckets =
        elf_file_load_address(hash->file, hash->buckets, hash->bucket_count * sizeof(uint32_t));
    size_t last = 0;
    for (size_t i = 0; buckets && i < hash->bucket_count; i++)
        last = MAX(last, buckets[i]);
    if (last < hash->first_hashed)
        return hash->first_hashed;
    uint32_t link;
    for (size_t i = last; i < last + MAX_CHAIN && read_link(hash, i, &link); i++) {
        if (link & 1)
            return i + 1;
    }
    return 0;
}

static bool symbol_defines(const struct gnu_hash *hash, size_t index, const char *name)
{
    GElf_Sym symbol;
    size_t size = strlen(name) + 1;
    AUTO_FREE char *found = mem_alloc(size, 1);
    return read_at(hash, hash->symbols + index * sizeof(symbol), &symbol, sizeof(symbol)) &&
           symbol.st_shndx != SHN_UNDEF &&
           read_at(hash, hash->names + symbol.st_name, found, size) &&
           memcmp(found, name, size) == 0;
}

bool gnu_hash_defines(const struct gnu_hash *hash, const char *name)
{
    uint32_t code = 5381, first, link;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        code = code * 33 + *at;
    uint64_t filter;
    if (!hash->filter_words || !hash->bucket_count ||
        !read_at(hash, hash->filter + code / 64 % hash->filter_words * sizeof(filter), &filter,
                 sizeof(filter)) ||
        !(filter >> code % 64 & 1) ||
        !read_at(hash, hash->buckets + code % hash->bucket_count * sizeof(first), &first,
                 sizeof(first)) ||
        first < hash->first_hashed)
        return false;
    for (size_t i = first; i - first < MAX_CHAIN && read_link(hash, i, &link); i++) {
        if ((link | 1) == (code | 1) && symbol_defines(hash, i, name))
            return true;
        if (link & 1)
            break;
    }
    return false;
}
