#include "elf/image.h"

#include "elf/gnu_hash.h"
#include "elf/mini_debug.h"
#include "util/vec.h"

/** In the order in which they are searched. */
enum table_kind {
    TABLE_FULL,
    TABLE_DEBUG,
    TABLE_DYNAMIC,
    TABLE_MINI, /* holds only what the dynamic table lacks */
    TABLE_KINDS,
};

struct opened_extension {
    const struct image_extension *kind;
    void *data;
};

struct image {
    struct elf_file *file, *debug_file, *shared_dwarf_file;
    struct split_finder *split_finder;
    struct symbol_table tables[TABLE_KINDS];
    bool loaded[TABLE_KINDS];
    struct cfi *cfi;
    struct gnu_hash exports;
    bool tried_exports, has_exports;
    bool tried_linker, may_be_folded;
    VEC(struct opened_extension) extensions;
};

struct image *image_new(struct elf_file *file)
{
    struct image *image = MEM_NEW(struct image);
    image->file = file;
    return image;
}

struct error *image_open(int fd, struct image **image_ret)
{
    struct elf_file *file;
    TRY(elf_file_open(fd, &file));
    *image_ret = image_new(file);
    return NULL;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    for (size_t i = 0; i < TABLE_KINDS; i++)
        symbol_table_free(&image->tables[i]);
    cfi_free(image->cfi);
    VEC_FOREACH (extension, &image->extensions) {
        if (extension->data)
            extension->kind->close(extension->data);
    }
    VEC_FREE(&image->extensions);
    elf_file_free(image->file);
    elf_file_free(image->debug_file);
    elf_file_free(image->shared_dwarf_file);
    if (image->split_finder)
        image->split_finder->free(image->split_finder);
    free(image);
}

const char *image_build_id(const struct image *image)
{
    return image->file->build_id;
}

const GElf_Phdr *image_segments(const struct image *image, size_t *count_ret)
{
    *count_ret = image->file->headers.segment_count;
    return image->file->headers.segments;
}

size_t image_read(struct image *image, uint64_t address, void *buffer, size_t size)
{
    return elf_file_read_address(image->file, address, buffer, size);
}

static struct symbol_table *get_table(struct image *image, enum table_kind kind)
{
    struct symbol_table *table = &image->tables[kind];
    if (image->loaded[kind] || (kind == TABLE_DEBUG && !image->debug_file))
        return table;
    image->loaded[kind] = true;
    if (kind == TABLE_DYNAMIC) {
        symbol_table_load_dynamic(table, image->file);
    } else if (kind == TABLE_MINI) {
        AUTO(elf_file_freep) struct elf_file *inner = mini_debug_open(image->file);
        if (inner)
            symbol_table_load_full(table, inner);
    } else {
        symbol_table_load_full(table, kind == TABLE_FULL ? image->file : image->debug_file);
    }
    return table;
}

/** A full table repeats the dynamic one, unless strip was told to keep only a few names. */
static bool is_redundant(struct image *image, enum table_kind kind)
{
    GElf_Shdr dynamic;
    return kind == TABLE_DYNAMIC && elf_file_section(image->file, ".dynsym", &dynamic) &&
           MAX(image->tables[TABLE_FULL].count, image->tables[TABLE_DEBUG].count) >
               dynamic.sh_size / sizeof(GElf_Sym);
}

bool image_find_symbol(struct image *image, const char *name, struct image_symbol *symbol_ret)
{
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        if (!is_redundant(image, kind) &&
            symbol_table_find(get_table(image, kind), name, symbol_ret))
            return true;
    }
    return false;
}

bool image_exports(struct image *image, const char *name)
{
    /* A program that needs no library has no cause to export anything. */
    if (!image->tried_exports)
        image->has_exports = elf_file_dynamic_value(image->file, DT_NEEDED) &&
                             gnu_hash_open(image->file, &image->exports);
    image->tried_exports = true;
    struct image_symbol symbol;
    return image->has_exports ? gnu_hash_defines(&image->exports, name)
                              : image_find_symbol(image, name, &symbol);
}

bool image_symbol_before(struct image *image, uint64_t address, struct image_symbol *symbol_ret)
{
    bool found = false;
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        struct image_symbol symbol;
        if (is_redundant(image, kind) ||
            !symbol_table_nearest(get_table(image, kind), address, &symbol))
            continue;
        bool covers = symbol_covers(&symbol, address);
        if (covers || !found || symbol.address > symbol_ret->address)
            *symbol_ret = symbol;
        found = true;
        if (covers)
            break;
    }
    return found;
}

bool image_symbol_at(struct image *image, uint64_t address, struct image_symbol *symbol_ret)
{
    return image_symbol_before(image, address, symbol_ret) && symbol_covers(symbol_ret, address);
}

/** GNU ld folds nothing, and does not sign its work as the others do. */
static bool is_from_folding_linker(const struct elf_file *file)
{
    GElf_Shdr header;
    if (elf_file_section(file, ".note.gnu.gold-version", &header))
        return true;
    char text[4 * KIB] = "";
    size_t size =
        elf_file_section(file, ".comment", &header)
            ? elf_file_read(file, header.sh_offset, text, MIN(sizeof(text), header.sh_size))
            : 0;
    return memmem(text, size, "LLD ", 4) || memmem(text, size, "mold ", 5);
}

bool image_has_peer(struct image *image, const struct image_symbol *symbol, const char *name)
{
    if (!image->tried_linker)
        image->may_be_folded = is_from_folding_linker(image_dwarf_file(image) ?: image->file);
    image->tried_linker = true;
    for (enum table_kind kind = 0; image->may_be_folded && kind < TABLE_KINDS; kind++) {
        if (symbol_table_has_peer(&image->tables[kind], symbol, name))
            return true;
    }
    return false;
}

bool image_has_full_symbols(struct image *image)
{
    return get_table(image, TABLE_FULL)->count || get_table(image, TABLE_DEBUG)->count ||
           get_table(image, TABLE_MINI)->count;
}

const struct symbol_table *image_dynamic_symbols(struct image *image)
{
    return get_table(image, TABLE_DYNAMIC);
}

static size_t read_code(void *image, uint64_t address, void *buffer, size_t size)
{
    return image_read(image, address, buffer, size);
}

struct code_reader image_code(struct image *image)
{
    return (struct code_reader){read_code, image};
}

const struct machine_code *image_machine(const struct image *image)
{
    return code_arch_of(image->file->headers.file.e_machine);
}

struct cfi *image_cfi(struct image *image)
{
    if (!image->cfi)
        image->cfi = cfi_new(image->file, image->debug_file);
    return image->cfi;
}

void *image_extension(struct image *image, const struct image_extension *kind)
{
    VEC_FOREACH (extension, &image->extensions) {
        if (extension->kind == kind)
            return extension->data;
    }
    void *data = kind->open(image); /* which may open other extensions */
    VEC_PUSH(&image->extensions, (struct opened_extension){kind, data});
    return data;
}

const struct elf_file *image_file(const struct image *image)
{
    return image->file;
}

const struct elf_file *image_debug_file(const struct image *image)
{
    return image->debug_file;
}

const struct elf_file *image_dwarf_file(const struct image *image)
{
    if (image->debug_file && elf_file_has_dwarf(image->debug_file, "info"))
        return image->debug_file;
    return elf_file_has_dwarf(image->file, "info") ? image->file : NULL;
}

const struct elf_file *image_shared_dwarf_file(const struct image *image)
{
    return image->shared_dwarf_file;
}

void image_set_debug_file(struct image *image, struct elf_file *file)
{
    /* Names that were looked up without the file have left an empty index. */
    symbol_table_free(&image->tables[TABLE_DEBUG]);
    image->tables[TABLE_DEBUG] = (struct symbol_table){0};
    image->loaded[TABLE_DEBUG] = false;
    image->debug_file = file;
    if (image->cfi)
        cfi_set_debug_file(image->cfi, file);
}

void image_set_shared_dwarf_file(struct image *image, struct elf_file *file)
{
    image->shared_dwarf_file = file;
}

struct split_finder *image_split_finder(const struct image *image)
{
    return image->split_finder;
}

void image_set_split_finder(struct image *image, struct split_finder *finder)
{
    image->split_finder = finder;
}
