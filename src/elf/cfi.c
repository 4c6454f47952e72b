#include "elf/cfi.h"

#include "elf/dwarf_file.h"
#include "elf/fde_index.h"
#include "util/debug_guard.h"
#include "util/search.h"
#include "util/shortage.h"

/** libdw's records of the entries that it has passed take this many times their size. */
#define RECORDS_FACTOR 4

/** Up to so much time in all, a binary's CFI is read whatever others have done to the budget. */
#define FREE_NS (20 * NS_PER_MS)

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

static bool may_read(const struct debug_task *task, size_t size)
{
    return size <= ELF_FILE_SMALL_BYTES ||
           debug_task_may_take(task, MIN(size, SIZE_MAX / RECORDS_FACTOR) * RECORDS_FACTOR);
}

static Dwarf_CFI *open_eh_frame(struct cfi *cfi, const struct elf_file *file)
{
    AUTO_DEBUG_TASK task = debug_task_begin(file->account, DEBUG_TABLES);
    GElf_Shdr header, table;
    Elf_Scn *section = elf_file_section(file, ".eh_frame", &header);
    if (section &&
        (!may_read(&task, header.sh_size) ||
         (elf_file_section(file, ".eh_frame_hdr", &table) && !may_read(&task, table.sh_size))))
        return NULL;
    if (section && elf_rawdata(section, NULL))
        return dwarf_getcfi_elf(file->elf);
    if (!headers_find_segment(&file->headers, PT_GNU_EH_FRAME) ||
        (size_t)file->status.st_size > ELF_FILE_MAX_READ_BYTES ||
        !may_read(&task, file->status.st_size / RECORDS_FACTOR))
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

static Dwarf_Frame *find_in_debug_frame(struct cfi *cfi, uint64_t address,
                                        const struct debug_task *task)
{
    Dwarf_CFI *entries = get_debug_frame(cfi);
    if (!entries)
        return NULL;
    Dwarf_Frame *frame;
    struct debug_guard guard = debug_guard_begin(task);
    bool is_found = !debug_guard_has_struck(task->account, task->data) &&
                    dwarf_cfi_addrframe(entries, address, &frame) == 0;
    debug_guard_end(&guard);
    if (is_found && debug_guard_has_struck(task->account, task->data))
        free(TAKE(frame));
    return is_found ? frame : NULL;
}

Dwarf_Frame *cfi_find(struct cfi *cfi, uint64_t address)
{
    AUTO_DEBUG_TASK task = debug_task_begin(cfi->file->account, DEBUG_TABLES);
    if (task.account && task.account->spent_ns > FREE_NS && !debug_task_may_take(&task, 0))
        return NULL;
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(get_eh_frame(cfi), address, &frame) == 0)
        return frame;
    return find_in_debug_frame(cfi, address, &task);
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
