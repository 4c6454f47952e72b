#include "elf/dwarf_file.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "util/memory.h"
#include "util/shortage.h"
#include "util/text.h"

#define COMPRESSION_ZSTD 2
#define TABLES_BYTES (8 * MIB)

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

/** libdw would skip a section that it cannot decompress without saying why. */
static struct error *decompress(const struct dwarf_file *file, Elf_Scn *section, size_t *budget)
{
    GElf_Chdr header;
    if (!gelf_getchdr(section, &header))
        return error_new(ERROR_FAILURE, "a compressed section is damaged");
    if (header.ch_size > *budget)
        return error_new(ERROR_FAILURE, "it unpacks to more than %s",
                         text_bytes(DWARF_FILE_MAX_UNPACKED_BYTES).text);
    *budget -= header.ch_size;
    TRY(require_room(header.ch_size));
    if (elf_compress(section, 0, 0) >= 0) {
        dwarf_file_trim(file);
        return NULL;
    }
    if (header.ch_type == COMPRESSION_ZSTD)
        return error_hint(error_new(ERROR_FAILURE, "this libelf cannot read zstd sections"),
                          "unpack them with objcopy --decompress-debug-sections");
    return error_new(ERROR_FAILURE, "a compressed section is damaged");
}

/** libdw decompresses every section that it knows, so those that we do not need are hidden. */
static struct error *prepare_sections(const struct dwarf_file *file, enum dwarf_purpose purpose)
{
    size_t budget = DWARF_FILE_MAX_UNPACKED_BYTES;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *suffix = section_suffix(file->elf, section, &header);
        if (!suffix)
            continue;
        if (!is_needed(suffix, purpose)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        } else if (header.sh_flags & SHF_COMPRESSED) {
            TRY(decompress(file, section, &budget));
        }
    }
    return NULL;
}

struct error *dwarf_file_open(const struct elf_file *file, enum dwarf_purpose purpose,
                              struct dwarf_file *dwarf_ret)
{
    if (!elf_file_is_intact(file))
        return error_new(ERROR_FAILURE, "the file has been overwritten");
    TRY(require_room(file->status.st_size));
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);

    /* Writable, because libelf edits section headers in place. */
    AUTO(dwarf_file_close) struct dwarf_file opened = {.size = file->status.st_size};
    void *mapping =
        mmap(NULL, opened.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file->fd, 0);
    if (mapping == MAP_FAILED)
        return error_errno("cannot map the file");
    opened.mapping = mapping;
    opened.elf = elf_memory(mapping, opened.size);
    if (!opened.elf)
        return error_new(ERROR_FAILURE, "%s", elf_errmsg(-1));
    TRY(prepare_sections(&opened, purpose));
    opened.dwarf = dwarf_begin_elf(opened.elf, DWARF_C_READ, NULL);
    if (!opened.dwarf)
        return error_new(ERROR_FAILURE, "%s", dwarf_errmsg(-1));
    opened.texts[0] = find_section_data(opened.elf, "str");
    opened.texts[1] = find_section_data(opened.elf, "line_str");
    opened.texts[2] = find_section_data(opened.elf, "info");
    *dwarf_ret = opened;
    opened = (struct dwarf_file){0};
    return NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->mapping)
        munmap(file->mapping, file->size);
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
