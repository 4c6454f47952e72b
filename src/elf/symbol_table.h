/* One symbol table, searchable by name and by address. */
#pragma once

#include "elf/file.h"

struct image_symbol {
    const char *name; /* as stored, less any @VERSION; lives as long as its table */
    uint64_t address; /* for a thread-local variable, its offset in the module's TLS block */
    uint64_t size;
    unsigned char type; /* STT_FUNC, STT_OBJECT, STT_TLS, ... */
};

/** A zeroed one is empty. */
struct symbol_table {
    GElf_Sym *symbols;
    size_t count;
    char *names;
    size_t names_size;
    struct symbol_start *starts; /* by address; made by the first search for one */
    size_t start_count;
};

/** Load .symtab. The table stays empty if that is missing or damaged. */
void symbol_table_load_full(struct symbol_table *table, const struct elf_file *file);

/** Likewise for the dynamic symbols, which need no section headers. */
void symbol_table_load_dynamic(struct symbol_table *table, const struct elf_file *file);

void symbol_table_free(struct symbol_table *table);

/** The name of symbol @index, defined or not, or NULL. */
const char *symbol_table_name(const struct symbol_table *table, size_t index);

/** Find a defined symbol. A global one wins over local ones. */
bool symbol_table_find(const struct symbol_table *table, const char *name,
                       struct image_symbol *symbol_ret);

/**
 * Find the symbol that covers @address or, failing that, the nearest before it. Among aliases the
 * public one wins.
 */
bool symbol_table_nearest(struct symbol_table *table, uint64_t address,
                          struct image_symbol *symbol_ret);

/**
 * Whether the table, in which @symbol was found by its address, has another there that is called
 * @name, and that is no more of an internal alias than @symbol is.
 */
bool symbol_table_has_peer(const struct symbol_table *table, const struct image_symbol *symbol,
                           const char *name);

/** A symbol without a size covers only its own address. */
static inline bool symbol_covers(const struct image_symbol *symbol, uint64_t address)
{
    return address - symbol->address < MAX(symbol->size, 1);
}
