#include "elf/file.h"

#include <stdio.h>
#include <string.h>

#include "util/descriptors.h"
#include "util/memory.h"
#include "util/shortage.h"

#define MAX_SECTIONS SHN_LORESERVE
#define MAX_SECTION_NAMES_BYTES (4 * MIB)
#define MAX_DYNAMIC_ENTRIES 1024

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

static bool read_exactly(void *file, uint64_t offset, void *buffer, size_t size)
{
    return elf_file_read(file, offset, buffer, size) == size;
}

/** A file that dwz made has no segments, and Go's linker leaves the note out of them. */
static void read_build_id_section(const struct elf_file *file, struct build_id *id_ret)
{
    GElf_Shdr header;
    size_t offset;
    if (!elf_file_section(file, ".note.gnu.build-id", &header))
        return;
    size_t size = MIN(header.sh_size, ELF_FILE_SMALL_BYTES);
    AUTO_FREE unsigned char *notes = elf_file_load(file, header.sh_offset, size);
    if (notes)
        build_id_from_notes(notes, size, 4, id_ret, &offset);
}

/** libelf makes a record for each section that a file claims, which its first header may count. */
static bool has_too_many_sections(const struct elf_file *file)
{
    const GElf_Ehdr *header = &file->headers.file;
    GElf_Shdr first;
    return !header->e_shnum && header->e_shoff &&
           elf_file_read(file, header->e_shoff, &first, sizeof(first)) == sizeof(first) &&
           first.sh_size > MAX_SECTIONS;
}

struct error *elf_file_open(int fd, struct elf_file **file_ret)
{
    AUTO(elf_file_freep) struct elf_file *file = MEM_NEW(struct elf_file);
    file->fd = descriptors_adopt(fd);
    if (file->fd < 0 || fstat(fd, &file->status))
        return error_errno("cannot read the file");
    if (!headers_read(read_exactly, file, HEADERS_IN_FILE, &file->headers))
        return error_new(ERROR_FAILURE, "not a 64-bit little-endian ELF file");

    if (has_too_many_sections(file))
        return error_new(ERROR_FAILURE, "damaged ELF file: it has too many sections");

    elf_version(EV_CURRENT);
    errno = 0;
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!file->elf && shortage_note(errno))
        return error_errno("cannot read the file");
    if (!file->elf)
        return error_new(ERROR_FAILURE, "damaged ELF file: %s", elf_errmsg(-1));

    struct build_id id = file->headers.build_id;
    if (!id.size)
        read_build_id_section(file, &id);
    file->build_id = build_id_text(&id);
    *file_ret = TAKE(file);
    return NULL;
}

struct elf_file *elf_file_try_open(int fd)
{
    struct elf_file *file = NULL;
    if (fd >= 0)
        error_free(elf_file_open(fd, &file));
    return file;
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    descriptors_close(&file->fd);
    free(file->build_id);
    free(file);
}

bool elf_file_is_intact(const struct elf_file *file)
{
    struct stat now;
    if (fstat(file->fd, &now) || now.st_size != file->status.st_size)
        return false;
    if (now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec)
        return true;

    /* It may only have been touched. */
    struct build_id id = {.size = file->headers.build_id.size};
    return id.size &&
           elf_file_read(file, file->headers.build_id_position, id.bytes, id.size) == id.size &&
           build_id_equal(&id, &file->headers.build_id);
}

size_t elf_file_read_address(const struct elf_file *file, uint64_t address, void *buffer,
                             size_t size)
{
    const GElf_Phdr *segment = headers_segment_at(&file->headers, address);
    if (!segment)
        return 0;
    uint64_t skipped = address - segment->p_vaddr;
    return elf_file_read(file, segment->p_offset + skipped, buffer,
                         MIN(size, segment->p_filesz - skipped));
}

void *elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    uint64_t file_size = file->status.st_size;
    if (offset > file_size || size > file_size - offset || size > ELF_FILE_MAX_READ_BYTES)
        return NULL;
    /* What is built from a table takes about as much again. */
    bool is_large = size > ELF_FILE_SMALL_BYTES;
    AUTO_DEBUG_TASK task = debug_task_begin(is_large ? file->account : NULL, DEBUG_TABLES);
    if (!debug_task_may_take(&task, 2 * size))
        return NULL;
    if (is_large && !mem_has_room(2 * size)) {
        shortage_note(ENOMEM);
        return NULL;
    }
    AUTO_FREE char *bytes = mem_resize(NULL, size + 1, 1);
    bytes[size] = '\0';
    if (elf_file_read(file, offset, bytes, size) != size || !elf_file_is_intact(file))
        return NULL;
    return TAKE(bytes);
}

void *elf_file_load_address(const struct elf_file *file, uint64_t address, uint64_t size)
{
    const GElf_Phdr *segment = headers_segment_at(&file->headers, address);
    return segment ? elf_file_load(file, segment->p_offset + (address - segment->p_vaddr), size)
                   : NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header_ret)
{
    size_t names;
    /* No linker compresses the names, and libelf would unpack them to any size that they claim. */
    if (elf_getshdrstrndx(file->elf, &names) ||
        !gelf_getshdr(elf_getscn(file->elf, names), header_ret) ||
        header_ret->sh_flags & SHF_COMPRESSED || header_ret->sh_size > MAX_SECTION_NAMES_BYTES ||
        !elf_strptr(file->elf, names, header_ret->sh_size - 1))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, header_ret) || header_ret->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(file->elf, names, header_ret->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

void *elf_file_load_section(const struct elf_file *file, const char *name, size_t *size_ret)
{
    GElf_Shdr header;
    if (!elf_file_section(file, name, &header))
        return NULL;
    *size_ret = header.sh_size;
    return elf_file_load(file, header.sh_offset, header.sh_size);
}

bool elf_file_has_dwarf(const struct elf_file *file, const char *suffix)
{
    char plain[32], compressed[32];
    snprintf(plain, sizeof(plain), ".debug_%s", suffix);
    snprintf(compressed, sizeof(compressed), ".zdebug_%s", suffix);
    GElf_Shdr header;
    return elf_file_section(file, plain, &header) || elf_file_section(file, compressed, &header);
}

uint64_t elf_file_dynamic_value(const struct elf_file *file, int64_t tag)
{
    const GElf_Phdr *segment = headers_find_segment(&file->headers, PT_DYNAMIC);
    if (!segment)
        return 0;
    GElf_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size =
        elf_file_read(file, segment->p_offset, entries, MIN(sizeof(entries), segment->p_filesz));
    for (size_t i = 0; i < size / sizeof(*entries) && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == tag)
            return entries[i].d_un.d_val;
    }
    return 0;
}
