#include "elf/dwarf_sections.h"

#include <stddef.h>

#include "util/memory.h"
#include "util/text.h"

struct bytes dwarf_sections_next(const struct dwarf_file *file, const char *suffix,
                                 Elf_Scn **section)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    while ((*section = elf_nextscn(file->elf, *section))) {
        GElf_Shdr header;
        if (!gelf_getshdr(*section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        if (!name || !(text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_")) ||
            strcmp(strchr(name, '_') + 1, suffix) != 0)
            continue;
        const Elf_Data *data = elf_getdata(*section, NULL);
        if (data && data->d_buf)
            return bytes_from(data->d_buf, data->d_size, 0);
    }
    return bytes_from("", 0, 0);
}

/** In the order of enum view_section. */
#define VIEW_NAMES "\0.debug_info.dwo\0.debug_abbrev.dwo\0.debug_str_offsets.dwo\0.debug_str.dwo"

/** An ELF file whose sections hold one byte each, until they are pointed elsewhere. */
struct view_file {
    Elf64_Ehdr header;
    Elf64_Shdr null_section, sections[VIEW_SECTIONS], names_section;
    char names[sizeof(VIEW_NAMES)];
};

static struct view_file *new_view_file(void)
{
    struct view_file *file = MEM_NEW(struct view_file);
    file->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct view_file, null_section),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = VIEW_SECTIONS + 2,
        .e_shstrndx = VIEW_SECTIONS + 1,
    };
    memcpy(file->names, VIEW_NAMES, sizeof(file->names));
    file->names_section = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                       .sh_offset = offsetof(struct view_file, names),
                                       .sh_size = sizeof(file->names)};
    for (size_t i = 0, name = 1; i < VIEW_SECTIONS; i++, name += strlen(file->names + name) + 1)
        file->sections[i] = (Elf64_Shdr){.sh_name = name, .sh_type = SHT_PROGBITS, .sh_size = 1};
    return file;
}

bool dwarf_view_open(const struct bytes sections[VIEW_SECTIONS], struct dwarf_view *view_ret)
{
    *view_ret = (struct dwarf_view){.headers = new_view_file()};
    view_ret->elf = elf_memory(view_ret->headers, sizeof(struct view_file));
    for (size_t i = 0; i < VIEW_SECTIONS; i++) {
        /* Releases of libdw differ in which of the two they ask for. */
        Elf_Scn *section = elf_getscn(view_ret->elf, i + 1);
        Elf_Data *forms[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
        for (size_t form = 0; form < ARRAY_SIZE(forms); form++) {
            if (!forms[form])
                return false;
            forms[form]->d_buf = (void *)(uintptr_t)sections[i].at;
            forms[form]->d_size = section_size(sections[i]);
        }
    }
    view_ret->dwarf = dwarf_begin_elf(view_ret->elf, DWARF_C_READ, NULL);
    return view_ret->dwarf;
}

void dwarf_view_close(struct dwarf_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    free(view->headers);
    *view = (struct dwarf_view){0};
}
