#include "elf/dwarf_file.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "elf/compressed.h"
#include "util/debug_guard.h"
#include "util/memory.h"
#include "util/shortage.h"
#include "util/text.h"
#include "util/vec.h"

#define TABLES_BYTES (8 * MIB)
#define SECTION_ALIGNMENT 16

/** Real DWARF shrinks to a fifth or so. What is small anyway may have shrunk by any factor. */
#define MAX_COMPRESSION_FACTOR 100
#define SMALL_UNPACKED_BYTES (32 * MIB)

typedef VEC(struct compressed_section) compressed_list;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    uintptr_t size = getauxval(AT_PAGESZ), page = (uintptr_t)info->si_addr & -size;
    if (info->si_code != BUS_ADRERR ||
        mmap((void *)page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
             -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved;
}

/** What follows ".debug_" or ".zdebug_" in the name of @section, or NULL. */
static const char *section_suffix(Elf *elf, Elf_Scn *section, GElf_Shdr *header_ret)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) || !gelf_getshdr(section, header_ret) ||
        header_ret->sh_type == SHT_NOBITS)
        return NULL;
    const char *name = elf_strptr(elf, names, header_ret->sh_name);
    /* This one is hidden too, or libdw would open whatever is at the path that it holds. */
    if (name && strcmp(name, ".gnu_debugaltlink") == 0)
        return name;
    if (!name || !(text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_")))
        return NULL;
    return strchr(name, '_') + 1;
}

static const Elf_Data *find_section_data(Elf *elf, const char *suffix)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *found = section_suffix(elf, section, &header);
        if (found && strcmp(found, suffix) == 0)
            return elf_getdata(section, NULL);
    }
    return NULL;
}

static bool is_needed(const char *suffix, enum dwarf_purpose purpose)
{
    static const char *const for_lines[] = {"info",     "abbrev",     "aranges",  "addr",
                                            "line",     "str",        "line_str", "ranges",
                                            "rnglists", "str_offsets"};
    if (purpose == DWARF_FOR_FRAMES)
        return strcmp(suffix, "frame") == 0;
    if (purpose == DWARF_FOR_SPLIT)
        return text_starts_with_any(suffix, (const char *[]){"info.dwo", "abbrev.dwo", "str.dwo",
                                                             "str_offsets.dwo", "rnglists.dwo",
                                                             "cu_index", NULL});
    for (size_t i = 0; i < ARRAY_SIZE(for_lines); i++) {
        if (strcmp(suffix, for_lines[i]) == 0)
            return true;
    }
    return false;
}

/** libdw exits when it runs out, so it gets no file unless there is room for its tables too. */
static struct error *require_room(size_t size)
{
    if (shortage_errno() != ENOMEM && mem_has_room(size + TABLES_BYTES))
        return NULL;
    struct error *error = error_new(ERROR_FAILURE, "there is too little memory for it");
    error->errnum = ENOMEM;
    return error_hint(error, "raise the limits that ulimit -v and ulimit -d show");
}

static struct error *over_budget(const struct debug_task *task)
{
    static const char *const causes[] = {
        [DEBUG_OVER_TIME] = "the time for debug data is used up",
        [DEBUG_OVER_MEMORY] = "it does not fit into the memory for debug data",
        [DEBUG_OVER_SIZE] = "it unpacks to an implausible size",
    };
    return error_hint(
        error_new(ERROR_FAILURE, "%s", causes[debug_account_left_out(task->account, task->data)]),
        "save a recording with -o FILE.pb.gz, and run report on that with --debug-dir");
}

static bool has_gnu_compression(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);
    return name && text_starts_with(name, ".zdebug_");
}

/** libdw decompresses every section that it knows, so those that we do not need are hidden. */
static struct error *sort_sections(Elf *elf, enum dwarf_purpose purpose, compressed_list *packed)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header = {0};
        const char *suffix = section_suffix(elf, section, &header);
        bool is_flagged = header.sh_flags & SHF_COMPRESSED;
        if (suffix ? !is_needed(suffix, purpose) : is_flagged) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        } else if (suffix && (is_flagged || has_gnu_compression(elf, &header))) {
            TRY(compressed_open(section, has_gnu_compression(elf, &header),
                                VEC_PUSH(packed, (struct compressed_section){0})));
        }
    }
    return NULL;
}

/** Decide by the sizes that the sections claim, before anything is unpacked. */
static struct error *admit(const struct dwarf_file *file, const compressed_list *packed,
                           const struct debug_task *task, size_t *size_ret)
{
    size_t size = 0, packed_size = 0;
    VEC_FOREACH (section, packed) {
        size += roundup(MIN(section->size, DWARF_FILE_MAX_UNPACKED_BYTES) + 1, SECTION_ALIGNMENT);
        packed_size += section->packed_size;
    }
    if (size > DWARF_FILE_MAX_UNPACKED_BYTES)
        return error_new(ERROR_FAILURE, "it unpacks to more than %s",
                         text_bytes(DWARF_FILE_MAX_UNPACKED_BYTES).text);
    if (task->account && size > SMALL_UNPACKED_BYTES &&
        size / MAX_COMPRESSION_FACTOR > MIN(packed_size, file->size)) {
        debug_task_give_up(task, DEBUG_OVER_SIZE);
        return over_budget(task);
    }
    *size_ret = size;
    return debug_task_may_take(task, size + TABLES_BYTES) ? require_room(size) : over_budget(task);
}

static struct error *prepare_sections(struct dwarf_file *file, enum dwarf_purpose purpose,
                                      const struct debug_task *task)
{
    AUTO_VEC compressed_list packed = {0};
    TRY(sort_sections(file->elf, purpose, &packed));
    TRY(admit(file, &packed, task, &file->unpacked_size));
    if (!packed.count)
        return NULL;
    char *next =
        mmap(NULL, file->unpacked_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (next == MAP_FAILED)
        return error_errno("cannot unpack it");
    file->unpacked = next;
    VEC_FOREACH (section, &packed) {
        AUTO_ERROR struct error *error = compressed_unpack(section, next, task);
        if (error)
            return debug_task_may_take(task, 0) ? TAKE(error) : over_budget(task);
        next += roundup(section->size + 1, SECTION_ALIGNMENT);
        dwarf_file_trim(file);
    }
    return NULL;
}

struct error *dwarf_file_open(const struct elf_file *file, enum dwarf_purpose purpose,
                              struct dwarf_file *dwarf_ret)
{
    if (!elf_file_is_intact(file))
        return error_new(ERROR_FAILURE, "the file has been overwritten");
    AUTO_DEBUG_TASK task =
        debug_task_begin(file->account, purpose == DWARF_FOR_FRAMES ? DEBUG_TABLES : DEBUG_LINES);
    if (task.data == DEBUG_LINES && debug_account_left_out(task.account, task.data))
        return over_budget(&task);
    TRY(require_room(file->status.st_size));
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);

    /* Writable, because libelf edits section headers in place. */
    AUTO(dwarf_file_close)
    struct dwarf_file opened = {.size = file->status.st_size, .account = task.account};
    void *mapping =
        mmap(NULL, opened.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file->fd, 0);
    if (mapping == MAP_FAILED)
        return error_errno("cannot map the file");
    opened.mapping = mapping;
    opened.elf = elf_memory(mapping, opened.size);
    if (!opened.elf)
        return error_new(ERROR_FAILURE, "%s", elf_errmsg(-1));
    TRY(prepare_sections(&opened, purpose, &task));
    if (purpose != DWARF_FOR_SPLIT &&
        !(opened.dwarf = dwarf_begin_elf(opened.elf, DWARF_C_READ, NULL)))
        return error_new(ERROR_FAILURE, "%s", dwarf_errmsg(-1));
    opened.texts[0] = find_section_data(opened.elf, "str");
    opened.texts[1] = find_section_data(opened.elf, "line_str");
    opened.texts[2] = find_section_data(opened.elf, "info");
    debug_guard_add_region(opened.account, task.data, opened.mapping, opened.size);
    if (opened.unpacked)
        debug_guard_add_region(opened.account, task.data, opened.unpacked, opened.unpacked_size);
    *dwarf_ret = opened;
    opened = (struct dwarf_file){0};
    return NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
    debug_guard_remove_region(file->account, file->mapping);
    debug_guard_remove_region(file->account, file->unpacked);
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->mapping)
        munmap(file->mapping, file->size);
    if (file->unpacked)
        munmap(file->unpacked, file->unpacked_size);
    *file = (struct dwarf_file){0};
}

bool dwarf_file_cuts_string(const struct dwarf_file *file, const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(file->texts); i++) {
        const Elf_Data *data = file->texts[i];
        size_t offset = data ? (uintptr_t)text - (uintptr_t)data->d_buf : 0;
        if (data && offset < data->d_size)
            return !memchr(text, '\0', data->d_size - offset);
    }
    return false;
}

void dwarf_file_trim(const struct dwarf_file *file)
{
    GElf_Ehdr header;
    size_t count;
    if (!file->elf || !gelf_getehdr(file->elf, &header) || elf_getshdrnum(file->elf, &count) ||
        header.e_shoff > file->size)
        return;
    /* The pages of the section headers hold edits, which dropping them would undo. */
    size_t page = getauxval(AT_PAGESZ);
    size_t resume = roundup(header.e_shoff + count * sizeof(GElf_Shdr), page);
    madvise(file->mapping, header.e_shoff & -page, MADV_DONTNEED);
    if (resume < file->size)
        madvise((char *)file->mapping + resume, file->size - resume, MADV_DONTNEED);
}
