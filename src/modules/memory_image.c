#include "modules/memory_image.h"

#include <sys/mman.h>

#include "util/file.h"

#define PIECE_BYTES (32 * KIB)
#define MAX_DYNAMIC_ENTRIES 1024

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool copy_range(const struct mapped_binary *binary, uint64_t address, uint64_t size, int fd,
                       uint64_t offset)
{
    if (offset > MEMORY_IMAGE_MAX_BYTES || size > MEMORY_IMAGE_MAX_BYTES - offset)
        return false;
    for (uint64_t done = 0; done < size; done += PIECE_BYTES) {
        char piece[PIECE_BYTES];
        size_t length = MIN(sizeof(piece), size - done);
        if (!mapped_binary_copy(binary, address + done, piece, length) ||
            !write_at(fd, piece, length, offset + done))
            return false;
    }
    return true;
}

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
    for (size_t i = 0; i < size / sizeof(*entries); i++)
        mapped_binary_restore_entry(binary, &entries[i]);
    return write_at(fd, entries, size, segment->p_offset);
}

static bool copy_segments(const struct mapped_binary *binary, int fd)
{
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        if (segment->p_type == PT_LOAD &&
            !copy_range(binary, segment->p_vaddr, segment->p_filesz, fd, segment->p_offset))
            return false;
    }
    GElf_Ehdr without_sections = binary->headers.file;
    without_sections.e_shoff = without_sections.e_shnum = without_sections.e_shstrndx = 0;
    return write_at(fd, &without_sections, sizeof(without_sections), 0) &&
           restore_dynamic_segment(binary, fd);
}

uint64_t memory_image_size(const struct mapped_binary *binary)
{
    uint64_t size = 0;
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        if (binary->headers.segments[i].p_type == PT_LOAD)
            size += MIN(binary->headers.segments[i].p_filesz, MEMORY_IMAGE_MAX_BYTES);
    }
    return size;
}

int memory_image_copy(const struct mapped_binary *binary)
{
    AUTO_CLOSE int fd = file_checked(memfd_create("loaded-binary", MFD_CLOEXEC));
    if (fd < 0)
        return -1;
    /* The vDSO has no file, and is mapped whole, with its section headers. */
    const struct mapping *source = binary->source;
    bool copied = source && !source->inode ? copy_range(binary, source->start - binary->bias,
                                                        source->end - source->start, fd, 0)
                                           : copy_segments(binary, fd);
    return copied ? take_fd(&fd) : -1;
}
