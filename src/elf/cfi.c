#include "elf/cfi.h"

#include "elf/dwarf_file.h"
#include "elf/fde_index.h"
#include "util/search.h"
#include "util/shortage.h"

struct cfi {
    const struct elf_file *file, *debug_file;
    bool tried_eh_frame, tried_debug_frame, tried_functions;
    Elf *elf; /* see open_eh_frame() */
    Dwarf_CFI *eh_frame;
    struct dwarf_file debug_frame;
    range_list functions;
};

struct cfi *cfi_new(const struct elf_file *file, const struct elf_file *debug_file)
{
    struct cfi *cfi = MEM_NEW(struct cfi);
    cfi->file = file;
    cfi->debug_file = debug_file;
    return cfi;
}

void cfi_set_debug_file(struct cfi *cfi, const struct elf_file *debug_file)
{
    cfi->debug_file = debug_file;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->eh_frame);
    elf_end(cfi->elf);
    dwarf_file_close(&cfi->debug_frame);
    VEC_FREE(&cfi->functions);
    free(cfi);
}

static Dwarf_CFI *open_eh_frame(struct cfi *cfi, const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".eh_frame", &header);
    if (section && elf_rawdata(section, NULL))
        return dwarf_getcfi_elf(file->elf);
    if (!headers_find_segment(&file->headers, PT_GNU_EH_FRAME) ||
        (size_t)file->status.st_size > ELF_FILE_MAX_READ_BYTES)
        return NULL;
    /* To go by the segment libdw reads the whole file, and libelf then leaks what it read before.
     */
    cfi->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    return elf_rawfile(cfi->elf, NULL) ? dwarf_getcfi_elf(cfi->elf) : NULL;
}

static Dwarf_CFI *get_eh_frame(struct cfi *cfi)
{
    if (!cfi->tried_eh_frame && elf_file_is_intact(cfi->file)) {
        errno = 0;
        cfi->eh_frame = open_eh_frame(cfi, cfi->file);
        shortage_note(errno);
    }
    cfi->tried_eh_frame = true;
    return cfi->eh_frame;
}

static const struct elf_file *find_debug_frame_file(const struct cfi *cfi)
{
    const struct elf_file *files[] = {cfi->file, cfi->debug_file};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (files[i] && elf_file_has_dwarf(files[i], "frame"))
            return files[i];
    }
    return NULL;
}

static Dwarf_CFI *get_debug_frame(struct cfi *cfi)
{
    if (!cfi->tried_debug_frame) {
        const struct elf_file *file = find_debug_frame_file(cfi);
        AUTO_ERROR struct error *error =
            file ? dwarf_file_open(file, DWARF_FOR_FRAMES, &cfi->debug_frame) : NULL;
        if (error)
            shortage_note(error->errnum);
    }
    cfi->tried_debug_frame = true;
    return dwarf_getcfi(cfi->debug_frame.dwarf);
}

Dwarf_Frame *cfi_find(struct cfi *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(get_eh_frame(cfi), address, &frame) == 0 ||
        dwarf_cfi_addrframe(get_debug_frame(cfi), address, &frame) == 0)
        return frame;
    return NULL;
}

static const range_list *get_functions(struct cfi *cfi)
{
    if (!cfi->tried_functions)
        fde_index_read(cfi->file, &cfi->functions);
    cfi->tried_functions = true;
    return &cfi->functions;
}

uint64_t cfi_function_start(struct cfi *cfi, uint64_t address)
{
    const struct range *range = ranges_find(get_functions(cfi), address);
    return range ? range->start : 0;
}

struct range cfi_gap_around(struct cfi *cfi, uint64_t address)
{
    const range_list *functions = get_functions(cfi);
    size_t before = COUNT_UP_TO(functions->items, functions->count, start, address);
    return (struct range){before ? functions->items[before - 1].reach : 0,
                          .end = before < functions->count ? functions->items[before].start
                                                           : UINT64_MAX};
}

bool cfi_is_thorough(struct cfi *cfi)
{
    if (find_debug_frame_file(cfi))
        return true;
    const range_list *functions = get_functions(cfi);
    uint64_t described = 0;
    VEC_FOREACH (range, functions)
        described += range->end - range->start;
    GElf_Shdr text;
    if (elf_file_section(cfi->file, ".text", &text))
        return described >= text.sh_size / 10;
    return described > 0;
}
