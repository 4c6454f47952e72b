#include "modules/locate.h"

#include <fcntl.h>
#include <inttypes.h>

#include "modules/memory_image.h"

#define COMPARED_PIECE_BYTES (32 * KIB)

struct memory_source {
    struct process *process;
    uint64_t start;
};

static bool read_memory(void *opaque, uint64_t position, void *buffer, size_t size)
{
    const struct memory_source *source = opaque;
    return process_read(source->process, source->start + position, buffer, size);
}

static bool is_mapped_inode(const struct elf_file *file, const struct mapping *mapping)
{
    return file->status.st_dev == mapping->device && file->status.st_ino == mapping->inode;
}

static struct elf_file *open_elf(int fd)
{
    struct elf_file *file = NULL;
    if (fd >= 0)
        error_free(elf_file_open(fd, &file));
    return file;
}

/** A process may exit between our reading its mappings and its memory. */
static bool read_headers_from_file(struct mapped_binary *binary)
{
    AUTO(elf_file_freep)
    struct elf_file *file = open_elf(root_open_file(AT_FDCWD, binary->first->path));
    if (!file || !is_mapped_inode(file, binary->first))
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

static bool segment_equals_memory(const struct elf_file *file, const struct mapped_binary *binary,
                                  const GElf_Phdr *segment)
{
    for (uint64_t done = 0; done < segment->p_filesz; done += COMPARED_PIECE_BYTES) {
        char stored[COMPARED_PIECE_BYTES], loaded[COMPARED_PIECE_BYTES];
        size_t size = MIN(sizeof(stored), segment->p_filesz - done);
        if (elf_file_read(file, segment->p_offset + done, stored, size) != size ||
            !process_read(binary->process, binary->bias + segment->p_vaddr + done, loaded, size) ||
            memcmp(stored, loaded, size) != 0)
            return false;
    }
    return true;
}

static bool contents_equal_memory(const struct elf_file *file, const struct mapped_binary *binary)
{
    const struct elf_headers *headers = &binary->headers;
    if (memcmp(&file->headers.file, &headers->file, sizeof(headers->file)) != 0)
        return false;
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            !segment_equals_memory(file, binary, segment))
            return false;
    }
    return true;
}

/** How sure the way in which a candidate was found makes us. */
enum provenance {
    BY_OUR_PATH,
    BY_TARGET_PATH,
    BY_KERNEL_LINK,
};

static bool is_the_mapped_file(const struct elf_file *file, const struct mapped_binary *binary,
                               enum provenance provenance)
{
    const struct elf_headers *loaded = &binary->headers;
    if (!build_id_equal(&file->headers.build_id, &loaded->build_id) ||
        memcmp(file->headers.segments, loaded->segments, sizeof(loaded->segments)) != 0)
        return false;
    if (loaded->build_id.size || is_mapped_inode(file, binary->first) ||
        provenance == BY_KERNEL_LINK)
        return true;
    /*
     * Overlayfs and btrfs report other numbers for the same file. Equal code does not prove equal
     * symbols, which are not loaded, so the path must also be the one that was mapped.
     */
    return !binary->first->deleted && (provenance == BY_TARGET_PATH || binary->root->is_ours) &&
           contents_equal_memory(file, binary);
}

static struct elf_file *accept_file(int fd, const struct mapped_binary *binary,
                                    enum provenance provenance)
{
    AUTO(elf_file_freep) struct elf_file *file = open_elf(fd);
    return file && is_the_mapped_file(file, binary, provenance) ? TAKE(file) : NULL;
}

static struct elf_file *open_entry(const struct mapped_binary *binary, const char *name,
                                   enum provenance provenance)
{
    int fd = root_reopen_file(process_open_entry(binary->process, name, O_PATH));
    return accept_file(fd, binary, provenance);
}

/** Without privileges map_files is closed, but the process may hold the file open, as a memfd. */
static struct elf_file *open_by_descriptor(const struct mapped_binary *binary)
{
    AUTO_VEC pid_list numbers = {0};
    process_list_directory(binary->process->dir_fd, "fd", &numbers);
    VEC_FOREACH (number, &numbers) {
        AUTO_FREE char *name = mem_printf("fd/%d", *number);
        struct stat status;
        if (fstatat(binary->process->dir_fd, name, &status, 0) == 0 &&
            status.st_ino == binary->first->inode && status.st_dev == binary->first->device)
            return open_entry(binary, name, BY_OUR_PATH);
    }
    return NULL;
}

static struct elf_file *open_by_link(const struct mapped_binary *binary)
{
    const struct mapping *first = binary->first;
    AUTO_FREE char *name = mem_printf("map_files/%" PRIx64 "-%" PRIx64, first->start, first->end);
    struct elf_file *file = open_entry(binary, name, BY_KERNEL_LINK);
    if (file)
        return file;
    AUTO_FREE char *mapped = process_read_link(binary->process, name);
    AUTO_FREE char *program = process_read_link(binary->process, "exe");
    if (mapped && program && strcmp(mapped, program) == 0)
        file = open_entry(binary, "exe", BY_KERNEL_LINK);
    return file ? file : open_by_descriptor(binary);
}

static struct elf_file *open_original(const struct mapped_binary *binary, const char **found_in_ret)
{
    const char *path = binary->first->path;
    *found_in_ret = "tool_namespace";
    struct elf_file *file = accept_file(root_open_file(AT_FDCWD, path), binary, BY_OUR_PATH);
    if (file)
        return file;

    *found_in_ret = "target_root";
    int fd = root_open_file(binary->root->fd, root_inner_path(binary->root, path));
    file = accept_file(fd, binary, BY_TARGET_PATH);
    if (file)
        return file;

    *found_in_ret = "map_files";
    return open_by_link(binary);
}

struct elf_file *locate_file(const struct mapped_binary *binary, const char **found_in_ret)
{
    struct elf_file *file = binary->first->inode ? open_original(binary, found_in_ret) : NULL;
    if (!file) {
        file = open_elf(memory_image_copy(binary));
        *found_in_ret = file ? "memory" : NULL;
    }
    return file;
}
