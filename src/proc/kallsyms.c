/*
 * A line reads "ffffffffc0a01230 t xfs_create\t[xfs]". It gives no size, so a function is taken to
 * reach to the next symbol only where nothing unlisted can lie in between.
 */
#include "proc/kallsyms.h"

#include <errno.h>

#include "util/search.h"
#include "util/text.h"

#define MAX_LINE_BYTES 1024 /* the kernel allows 512 for a name */
#define MAX_ENTRIES ((size_t)4 << 20)
#define MAX_NAMES_BYTES (128 * MIB)
#define SMALLEST_PAGE_BYTES UINT64_C(4096)

/* In place of a name. */
#define NO_MODULE UINT32_MAX
#define NO_CODE UINT32_MAX
#define END_OF_CODE (UINT32_MAX - 1)

struct kallsyms_entry {
    uint64_t address;
    uint32_t name, module; /* offsets in `names` */
};

static bool is_function(const struct kallsyms_entry *entry)
{
    return entry->name < END_OF_CODE;
}

static uint32_t add_name(struct kallsyms *table, const char *name)
{
    size_t offset = table->names.count;
    VEC_APPEND(&table->names, name, strlen(name) + 1);
    return offset;
}

/** A module's symbols come together, so its name is kept once. */
static uint32_t add_module(struct kallsyms *table, const char *module)
{
    uint32_t last =
        table->entries.count ? table->entries.items[table->entries.count - 1].module : NO_MODULE;
    if (!module)
        return NO_MODULE;
    if (last != NO_MODULE && strcmp(table->names.items + last, module) == 0)
        return last;
    return add_name(table, module);
}

/** BPF programs and trampolines share their pages with unlisted code, such as seccomp filters. */
static bool is_generated(const char *module)
{
    return module && (strcmp(module, "bpf") == 0 || text_starts_with(module, "__builtin__"));
}

/** A line that has only a good address still ends the function before it. */
static void add_line(struct kallsyms *table, char *line, bool is_whole)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || *rest != ' ')
        return;
    const char *type = strtok_r(rest, " \n", &rest);
    const char *name = strtok_r(NULL, " \t\n", &rest), *module = strtok_r(NULL, "\t[]\n", &rest);
    struct kallsyms_entry entry = {address, NO_CODE, add_module(table, module)};
    if (is_whole && name && strchr("tTwW", *type) && !is_generated(module)) {
        bool is_end = !module && (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0);
        entry.name = is_end ? END_OF_CODE : add_name(table, name);
    }
    VEC_PUSH(&table->entries, entry);
}

/** Among aliases the first that is listed comes first: the kernel's own stacks use that name. */
static int compare_entries(const void *left, const void *right)
{
    const struct kallsyms_entry *a = left, *b = right;
    return COMPARE(a->address, b->address)
               ?: COMPARE(b->name == END_OF_CODE, a->name == END_OF_CODE)
                      ?: COMPARE(a->name, b->name);
}

static void sort_entries(struct kallsyms *table)
{
    VEC_SORT(&table->entries, compare_entries);
    size_t kept = 0;
    VEC_FOREACH (entry, &table->entries) {
        if (!kept || table->entries.items[kept - 1].address != entry->address)
            table->entries.items[kept++] = *entry;
    }
    table->entries.count = kept;
}

bool kallsyms_read(struct kallsyms *table, FILE *file)
{
    char line[MAX_LINE_BYTES];
    bool starts_line = true, fits = true;
    while (fits && fgets(line, sizeof(line), file)) {
        bool ends_line = strchr(line, '\n');
        if (starts_line)
            add_line(table, line, ends_line);
        starts_line = ends_line;
        fits = table->entries.count < MAX_ENTRIES && table->names.count < MAX_NAMES_BYTES;
    }
    if (!fits || ferror(file)) {
        int cause = fits ? errno : EFBIG;
        kallsyms_free(table);
        errno = cause;
        return false;
    }
    sort_entries(table);
    return true;
}

void kallsyms_free(struct kallsyms *table)
{
    VEC_FREE(&table->entries);
    VEC_FREE(&table->names);
}

/** Behind the last function of a module, only the rest of its page is sure to be that module's. */
static bool reaches(const struct kallsyms *table, const struct kallsyms_entry *entry,
                    uint64_t address)
{
    const struct kallsyms_entry *next = entry + 1;
    if (next < table->entries.items + table->entries.count && next->name != NO_CODE &&
        next->module == entry->module)
        return true;
    return address / SMALLEST_PAGE_BYTES == entry->address / SMALLEST_PAGE_BYTES;
}

struct kernel_place kallsyms_find(const struct kallsyms *table, uint64_t address,
                                  bool is_return_address)
{
    uint64_t inside = address - is_return_address;
    size_t before = COUNT_UP_TO(table->entries.items, table->entries.count, address, inside);
    const struct kallsyms_entry *entry = before ? &table->entries.items[before - 1] : NULL;
    if (!entry || !is_function(entry) || !reaches(table, entry, inside) ||
        inside - entry->address >= KERNEL_MAX_FUNCTION_BYTES)
        return (struct kernel_place){0};
    return (struct kernel_place){
        .symbol = table->names.items + entry->name,
        .module = entry->module == NO_MODULE ? NULL : table->names.items + entry->module,
        .offset = address - entry->address,
    };
}
