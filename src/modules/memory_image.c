#include "modules/memory_image.h"

#include <sys/mman.h>

#include "util/file.h"

#define PIECE_BYTES (32 * KIB)
#define MAX_DYNAMIC_ENTRIES 1024

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool copy_range(struct process *process, uint64_t address, uint64_t size, int fd,
                       uint64_t offset)
{
    if (offset > MEMORY_IMAGE_MAX_BYTES || size > MEMORY_IMAGE_MAX_BYTES - offset)
        return false;
    for (uint64_t done = 0; done < size; done += PIECE_BYTES) {
        char piece[PIECE_BYTES];
        size_t length = MIN(sizeof(piece), size - done);
        if (!process_read(process, address + done, piece, length) ||
            !write_at(fd, piece, length, offset + done))
            return false;
    }
    return true;
}

static bool is_table_address(int64_t tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
           tag == DT_JMPREL || tag == DT_RELA || tag == DT_VERSYM || tag == DT_PLTGOT;
}

/** glibc adds the bias to these addresses in place; musl does not. */
static bool restore_dynamic_segment(const struct mapped_binary *binary, int fd)
{
    const GElf_Phdr *segment = headers_find_segment(&binary->headers, PT_DYNAMIC);
    if (!segment)
        return true;
    GElf_Dyn entries[MAX_DYNAMIC_ENTRIES];
    ssize_t size =
        pread(fd, entries, MIN(sizeof(entries), segment->p_filesz), (off_t)segment->p_offset);
    if (size < 0)
        return false;
    for (size_t i = 0; i < size / sizeof(*entries); i++) {
        uint64_t address = entries[i].d_un.d_ptr;
        if (is_table_address(entries[i].d_tag) && address >= binary->first->start &&
            address < binary->end)
            entries[i].d_un.d_ptr -= binary->bias;
    }
    return write_at(fd, entries, size, segment->p_offset);
}

static bool copy_segments(const struct mapped_binary *binary, int fd)
{
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        if (segment->p_type == PT_LOAD &&
            !copy_range(binary->process, binary->bias + segment->p_vaddr, segment->p_filesz, fd,
                        segment->p_offset))
            return false;
    }
    GElf_Ehdr without_sections = binary->headers.file;
    without_sections.e_shoff = without_sections.e_shnum = without_sections.e_shstrndx = 0;
    return write_at(fd, &without_sections, sizeof(without_sections), 0) &&
           restore_dynamic_segment(binary, fd);
}

int memory_image_copy(const struct mapped_binary *binary)
{
    AUTO_CLOSE int fd = file_checked(memfd_create("loaded-binary", MFD_CLOEXEC));
    if (fd < 0)
        return -1;
    /* The vDSO has no file, and is mapped whole, with its section headers. */
    const struct mapping *first = binary->first;
    bool copied = first->inode
                      ? copy_segments(binary, fd)
                      : copy_range(binary->process, first->start, first->end - first->start, fd, 0);
    return copied ? take_fd(&fd) : -1;
}
