#include "elf/plt.h"

static bool find_entry_start(const struct elf_file *file, uint64_t address, uint64_t *start_ret)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        GElf_Shdr section;
        if (!elf_file_section(file, names[i], &section) ||
            address - section.sh_addr >= section.sh_size)
            continue;
        /* Without lazy binding entries are half the size, and only some linkers say so. */
        uint64_t size = code_arch.plt_entry_size;
        if (section.sh_entsize == size / 2 || section.sh_addralign == size / 2)
            size /= 2;
        *start_ret = address - (address - section.sh_addr) % size;
        return true;
    }
    return false;
}

static const char *relocation_target(struct image *image, const GElf_Rela *relocation)
{
    size_t index = GELF_R_SYM(relocation->r_info);
    if (index)
        return symbol_table_name(image_dynamic_symbols(image), index);
    /* An indirect function: the addend is its resolver, which bears its name. */
    struct image_symbol symbol;
    return image_symbol_at(image, relocation->r_addend, &symbol) && symbol.type == STT_GNU_IFUNC
               ? symbol.name
               : NULL;
}

static const char *find_target(struct image *image, const char *section_name, uint64_t slot)
{
    const struct elf_file *file = image_file(image);
    GElf_Shdr section;
    if (!elf_file_section(file, section_name, &section))
        return NULL;
    GElf_Rela piece[1024];
    for (uint64_t at = 0, size; at < MIN(section.sh_size, ELF_FILE_MAX_READ_BYTES); at += size) {
        size = elf_file_read(file, section.sh_offset + at, piece,
                             MIN(sizeof(piece), section.sh_size - at));
        if (!size)
            break;
        for (size_t i = 0; i < size / sizeof(*piece); i++) {
            if (piece[i].r_offset == slot)
                return relocation_target(image, &piece[i]);
        }
    }
    return NULL;
}

bool plt_find(struct image *image, uint64_t address, struct plt_entry *entry_ret)
{
    *entry_ret = (struct plt_entry){0};
    if (!find_entry_start(image_file(image), address, &entry_ret->start))
        return false;
    struct code_reader code = image_code(image);
    uint64_t slot = code_arch.plt_slot(&code, entry_ret->start);
    if (slot)
        entry_ret->target = find_target(image, ".rela.plt", slot);
    if (slot && !entry_ret->target)
        entry_ret->target = find_target(image, ".rela.dyn", slot);
    return true;
}
