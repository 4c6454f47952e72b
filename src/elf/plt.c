#include "elf/plt.h"

static bool find_section(const struct elf_file *file, uint64_t address,
                         struct plt_section *section_ret)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        GElf_Shdr header;
        if (elf_file_section(file, names[i], &header) &&
            address - header.sh_addr < header.sh_size) {
            *section_ret =
                (struct plt_section){header.sh_addr, header.sh_addralign, header.sh_entsize};
            return true;
        }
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
    const struct machine_code *machine = image_machine(image);
    struct plt_section section;
    if (!machine || !find_section(image_file(image), address, &section))
        return false;
    struct code_reader code = image_code(image);
    entry_ret->start = machine->plt_entry_start(&code, &section, address);
    uint64_t slot = machine->plt_slot(&code, entry_ret->start);
    if (slot)
        entry_ret->target = find_target(image, ".rela.plt", slot);
    if (slot && !entry_ret->target)
        entry_ret->target = find_target(image, ".rela.dyn", slot);
    return true;
}
