#include "modules/locate.h"

#include <fcntl.h>
#include <inttypes.h>

#include "modules/memory_image.h"

#define COMPARED_PIECE_BYTES (32 * KIB)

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
    if (loaded->build_id.size || mapped_binary_has_inode_of(binary, file) ||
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
    AUTO(elf_file_freep) struct elf_file *file = elf_file_try_open(fd);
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

static struct elf_file *open_original(const struct mapped_binary *binary,
                                      enum file_origin *origin_ret)
{
    const char *path = binary->first->path;
    *origin_ret = FILE_IN_TOOL_NAMESPACE;
    struct elf_file *file = accept_file(root_open_file(AT_FDCWD, path), binary, BY_OUR_PATH);
    if (file)
        return file;

    *origin_ret = FILE_IN_TARGET_ROOT;
    AUTO_CLOSE int root_fd = root_open_directory(binary->root);
    int fd = root_open_file(root_fd, root_inner_path(binary->root, path));
    file = accept_file(fd, binary, BY_TARGET_PATH);
    if (file)
        return file;

    *origin_ret = FILE_IN_MAP_FILES;
    return open_by_link(binary);
}

const char *file_origin_name(enum file_origin origin)
{
    static const char *const names[] = {
        [FILE_IN_TOOL_NAMESPACE] = "tool_namespace",
        [FILE_IN_TARGET_ROOT] = "target_root",
        [FILE_IN_MAP_FILES] = "map_files",
        [FILE_IN_MEMORY] = "memory",
    };
    return names[origin];
}

struct elf_file *locate_file(const struct mapped_binary *binary, enum file_origin *origin_ret)
{
    struct elf_file *file = binary->first->inode ? open_original(binary, origin_ret) : NULL;
    if (!file) {
        file = elf_file_try_open(memory_image_copy(binary));
        *origin_ret = file ? FILE_IN_MEMORY : FILE_NOT_FOUND;
    }
    return file;
}
