#include "modules/mapped_binary.h"

#include <fcntl.h>

struct memory_source {
    struct process *process;
    uint64_t start;
};

static bool read_memory(void *opaque, uint64_t position, void *buffer, size_t size)
{
    const struct memory_source *source = opaque;
    return process_read(source->process, source->start + position, buffer, size);
}

bool mapped_binary_has_inode_of(const struct mapped_binary *binary, const struct elf_file *file)
{
    return file->status.st_dev == binary->first->device &&
           file->status.st_ino == binary->first->inode;
}

/** A process may exit between our reading its mappings and its memory. */
static bool read_headers_from_file(struct mapped_binary *binary)
{
    AUTO(elf_file_freep)
    struct elf_file *file = elf_file_try_open(root_open_file(AT_FDCWD, binary->first->path));
    if (!file || !mapped_binary_has_inode_of(binary, file))
        return false;
    binary->headers = file->headers;
    return true;
}

static bool read_headers(struct mapped_binary *binary)
{
    struct memory_source source = {binary->process, binary->first->start};
    bool valid = headers_read(read_memory, &source, HEADERS_IN_MEMORY, &binary->headers);
    char byte;
    return read_memory(&source, 0, &byte, 1) ? valid : read_headers_from_file(binary);
}

/** The loader maps the last segment last, and a mapping of the file as data has no code. */
static bool is_loaded_whole(const struct mapped_binary *binary, const GElf_Phdr *last)
{
    uint64_t address = binary->bias + last->p_vaddr + last->p_filesz - 1;
    const struct mapping *mapping = maps_find(binary->maps, address);
    if (!mapping || mapping->inode != binary->first->inode ||
        mapping->offset + (address - mapping->start) != last->p_offset + last->p_filesz - 1)
        return false;
    for (; mapping >= binary->first; mapping--) {
        if (mapping->executable)
            return true;
        if (mapping == binary->first)
            break;
    }
    return false;
}

bool mapped_binary_read(struct process *process, const struct root *root, const struct maps *maps,
                        const struct mapping *first, struct mapped_binary *binary_ret)
{
    *binary_ret =
        (struct mapped_binary){.process = process, .root = root, .maps = maps, .first = first};
    if (!read_headers(binary_ret))
        return false;
    const struct elf_headers *headers = &binary_ret->headers;
    binary_ret->bias = first->start - headers_base_address(headers);

    const GElf_Phdr *last = NULL;
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        binary_ret->end = binary_ret->bias + segment->p_vaddr + segment->p_memsz;
        if (segment->p_filesz)
            last = segment;
    }
    return last && binary_ret->end > first->start && is_loaded_whole(binary_ret, last);
}
