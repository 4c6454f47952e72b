#include "elf/symbol_table.h"

#include <string.h>

#include "elf/gnu_hash.h"
#include "util/memory.h"
#include "util/search.h"

/** How many labels and aliases may lie between an address and the start of its function. */
#define MAX_NESTED_SYMBOLS 64

/** How many names of one address are compared, and how much of each. */
#define MAX_ALIASES 4096
#define MAX_COMPARED_BYTES 4096

/** About what it costs to sort and search one symbol of a large table. */
#define SYMBOL_NS 400

struct symbol_start {
    uint64_t address;
    uint32_t index;
};

static void adopt(struct symbol_table *table, GElf_Sym *symbols, size_t count, char *names,
                  size_t names_size)
{
    if (!symbols || !names) {
        free(symbols);
        free(names);
        return;
    }
    for (char *at = names; (at = memchr(at, '@', names + names_size - at));)
        *at = '\0';
    *table = (struct symbol_table){symbols, count, names, names_size, NULL, 0};
}

static bool load_section(struct symbol_table *table, const struct elf_file *file, const char *name)
{
    GElf_Shdr symbols, names;
    if (!elf_file_section(file, name, &symbols) ||
        !gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &names))
        return false;
    AUTO_DEBUG_TASK task = debug_task_begin(file->account, DEBUG_TABLES);
    int64_t count = MIN(symbols.sh_size, ELF_FILE_MAX_READ_BYTES) / sizeof(GElf_Sym);
    if (symbols.sh_size > ELF_FILE_SMALL_BYTES && !debug_task_prepay(&task, count * SYMBOL_NS))
        return false;
    adopt(table, elf_file_load(file, symbols.sh_offset, symbols.sh_size),
          symbols.sh_size / sizeof(GElf_Sym), elf_file_load(file, names.sh_offset, names.sh_size),
          names.sh_size);
    return table->count;
}

void symbol_table_load_full(struct symbol_table *table, const struct elf_file *file)
{
    load_section(table, file, ".symtab");
}

static size_t count_dynamic_symbols(const struct elf_file *file)
{
    uint64_t address = elf_file_dynamic_value(file, DT_HASH);
    uint32_t header[2];
    if (address && elf_file_read_address(file, address, header, sizeof(header)) == sizeof(header))
        return header[1];
    struct gnu_hash hash;
    return gnu_hash_open(file, &hash) ? gnu_hash_count_symbols(&hash) : 0;
}

void symbol_table_load_dynamic(struct symbol_table *table, const struct elf_file *file)
{
    if (load_section(table, file, ".dynsym"))
        return;
    symbol_table_free(table);
    size_t count = count_dynamic_symbols(file);
    if (!count)
        return;
    uint64_t symbols = elf_file_dynamic_value(file, DT_SYMTAB);
    uint64_t names = elf_file_dynamic_value(file, DT_STRTAB);
    uint64_t names_size = elf_file_dynamic_value(file, DT_STRSZ);
    adopt(table, elf_file_load_address(file, symbols, count * sizeof(GElf_Sym)), count,
          elf_file_load_address(file, names, names_size), names_size);
}

void symbol_table_free(struct symbol_table *table)
{
    free(table->symbols);
    free(table->names);
    free(table->starts);
    *table = (struct symbol_table){0};
}

const char *symbol_table_name(const struct symbol_table *table, size_t index)
{
    if (index >= table->count || table->symbols[index].st_name >= table->names_size)
        return NULL;
    const char *name = table->names + table->symbols[index].st_name;
    return *name ? name : NULL;
}

static struct image_symbol describe(const struct symbol_table *table, size_t index)
{
    const GElf_Sym *symbol = &table->symbols[index];
    return (struct image_symbol){symbol_table_name(table, index), symbol->st_value, symbol->st_size,
                                 GELF_ST_TYPE(symbol->st_info)};
}

bool symbol_table_find(const struct symbol_table *table, const char *name,
                       struct image_symbol *symbol_ret)
{
    /* Backwards, because local symbols come first. */
    for (size_t i = table->count; i--;) {
        const GElf_Sym *symbol = &table->symbols[i];
        if (symbol->st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol->st_info) == STT_FILE)
            continue;
        const char *found = symbol_table_name(table, i);
        if (found && *found == *name && strcmp(found, name) == 0) {
            *symbol_ret = describe(table, i);
            return true;
        }
    }
    return false;
}

static bool has_address(const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct symbol_start *)a)->address,
                   ((const struct symbol_start *)b)->address);
}

static void sort_by_address(struct symbol_table *table)
{
    table->starts = mem_alloc(table->count + 1, sizeof(*table->starts));
    for (size_t i = 0; i < table->count; i++) {
        if (has_address(&table->symbols[i]) && symbol_table_name(table, i))
            table->starts[table->start_count++] =
                (struct symbol_start){table->symbols[i].st_value, i};
    }
    qsort(table->starts, table->start_count, sizeof(*table->starts), compare_starts);
}

/** The underscores that mark a name as internal, as opposed to the one of a mangled name. */
static size_t count_underscores(const char *name)
{
    size_t count = 0;
    while (count < MAX_COMPARED_BYTES && name[count] == '_')
        count++;
    return count;
}

/** Whether people know the code at an address as @a rather than as its alias @b. */
static bool is_better_alias(const struct symbol_table *table, size_t a, size_t b)
{
    const GElf_Sym *first = &table->symbols[a], *second = &table->symbols[b];
    const char *first_name = table->names + first->st_name;
    const char *second_name = table->names + second->st_name;
    int order = COMPARE(!first->st_size, !second->st_size);
    if (!order)
        order = COMPARE(GELF_ST_BIND(first->st_info) == STB_LOCAL,
                        GELF_ST_BIND(second->st_info) == STB_LOCAL);
    if (!order)
        order = COMPARE(count_underscores(first_name), count_underscores(second_name));
    if (!order)
        order = COMPARE(strnlen(first_name, MAX_COMPARED_BYTES),
                        strnlen(second_name, MAX_COMPARED_BYTES));
    return (order ? order : strncmp(first_name, second_name, MAX_COMPARED_BYTES)) < 0;
}

/** Among the starts before @end, the best alias of the nearest that reaches @address. */
static const struct symbol_start *pick_start(const struct symbol_table *table, size_t end,
                                             uint64_t address, bool must_cover)
{
    const struct symbol_start *best = NULL;
    for (size_t i = end; i-- && end - i <= (best ? MAX_ALIASES : MAX_NESTED_SYMBOLS);) {
        const struct symbol_start *start = &table->starts[i];
        if (best && start->address != best->address)
            break;
        if (must_cover && address - start->address >= table->symbols[start->index].st_size)
            continue;
        if (!best || is_better_alias(table, start->index, best->index))
            best = start;
    }
    return best;
}

bool symbol_table_nearest(struct symbol_table *table, uint64_t address,
                          struct image_symbol *symbol_ret)
{
    if (!table->starts)
        sort_by_address(table);
    size_t end = COUNT_UP_TO(table->starts, table->start_count, address, address);
    const struct symbol_start *start = pick_start(table, end, address, true);
    if (!start)
        start = pick_start(table, end, address, false);
    if (start)
        *symbol_ret = describe(table, start->index);
    return start;
}

#define MAX_PEERS 1024

bool symbol_table_has_peer(const struct symbol_table *table, const struct image_symbol *symbol,
                           const char *name)
{
    const GElf_Sym *own = NULL, *peer = NULL;
    size_t end = COUNT_UP_TO(table->starts, table->start_count, address, symbol->address);
    for (size_t i = end;
         i-- && end - i <= MAX_PEERS && table->starts[i].address == symbol->address;) {
        const GElf_Sym *other = &table->symbols[table->starts[i].index];
        if (table->names + other->st_name == symbol->name)
            own = other;
        else if (strcmp(table->names + other->st_name, name) == 0)
            peer = other;
    }
    if (!own || !peer || own->st_size != peer->st_size ||
        count_underscores(name) > count_underscores(symbol->name))
        return false;
    /* Only C gives a public function a private name for its definition. */
    return GELF_ST_BIND(peer->st_info) != STB_LOCAL || GELF_ST_BIND(own->st_info) == STB_LOCAL ||
           (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'));
}
