#include "modules/locate.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "modules/archive.h"
#include "modules/memory_image.h"

#define COMPARED_PIECE_BYTES (32 * KIB)
#define MAX_TRIED_DESCRIPTORS 128

static bool segment_equals_memory(const struct elf_file *file, const struct mapped_binary *binary,
                                  const GElf_Phdr *segment)
{
    for (uint64_t done = 0; done < segment->p_filesz; done += COMPARED_PIECE_BYTES) {
        char stored[COMPARED_PIECE_BYTES], loaded[COMPARED_PIECE_BYTES];
        size_t size = MIN(sizeof(stored), segment->p_filesz - done);
        if (elf_file_read(file, segment->p_offset + done, stored, size) != size ||
            !mapped_binary_copy(binary, segment->p_vaddr + done, loaded, size) ||
            memcmp(stored, loaded, size) != 0)
            return false;
    }
    return true;
}

bool locate_contents_equal(const struct elf_file *file, const struct mapped_binary *binary)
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

/** A file into which the first segment was moved begins as the original does, and has no more. */
static bool is_whole(const struct elf_file *file)
{
    size_t index;
    GElf_Shdr names;
    return !file->headers.file.e_shnum ||
           (elf_getshdrstrndx(file->elf, &index) == 0 &&
            gelf_getshdr(elf_getscn(file->elf, index), &names) && names.sh_type == SHT_STRTAB);
}

static bool has_headers_of(const struct elf_file *file, const struct mapped_binary *binary)
{
    const struct elf_headers *loaded = &binary->headers;
    return build_id_equal(&file->headers.build_id, &loaded->build_id) &&
           memcmp(file->headers.segments, loaded->segments, sizeof(loaded->segments)) == 0 &&
           (!binary->is_displaced || is_whole(file));
}

/** @status is that of the archive, if @file is a member of one. */
static bool is_the_mapped_file(const struct elf_file *file, const struct stat *status,
                               const struct mapped_binary *binary, enum provenance provenance)
{
    if (!has_headers_of(file, binary))
        return false;
    if (binary->headers.build_id.size || mapped_binary_has_inode_of(binary, status) ||
        provenance == BY_KERNEL_LINK)
        return true;
    /*
     * Overlayfs and btrfs report other numbers for the same file. Equal code does not prove equal
     * symbols, which are not loaded, so the path must also be the one that was mapped.
     */
    return !binary->source->deleted &&
           (provenance == BY_TARGET_PATH || binary->view->root->is_ours) &&
           locate_contents_equal(file, binary);
}

struct locator {
    const struct mapped_binary *binary;
    uint64_t *budget_bytes;
    char *member_name; /* in the archive, once that has been opened */
};

static struct elf_file *accept_file(struct locator *locator, int opened_fd,
                                    enum provenance provenance)
{
    const struct mapped_binary *binary = locator->binary;
    AUTO_CLOSE int fd = opened_fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return NULL;
    uint64_t offset = binary->source_offset;
    AUTO(elf_file_freep)
    struct elf_file *file = elf_file_try_open(
        offset ? archive_copy_member(fd, offset, locator->budget_bytes) : take_fd(&fd));
    if (!file || !is_the_mapped_file(file, &status, binary, provenance))
        return NULL;
    if (offset)
        locator->member_name = archive_member_name(fd, offset);
    return TAKE(file);
}

static int open_entry(const struct mapped_binary *binary, const char *name)
{
    return root_reopen_file(process_open_entry(binary->view->process, name, O_PATH));
}

/** Without privileges map_files is closed, but the process may hold the file open, as a memfd. */
static struct elf_file *open_by_descriptor(struct locator *locator)
{
    const struct mapped_binary *binary = locator->binary;
    int dir_fd = binary->view->process->dir_fd;
    AUTO_VEC pid_list numbers = {0};
    process_list_directory(dir_fd, "fd", &numbers);
    VEC_FOREACH (number, &numbers) {
        AUTO_FREE char *name = mem_printf("fd/%d", *number);
        struct stat status;
        if (fstatat(dir_fd, name, &status, 0) == 0 && mapped_binary_has_inode_of(binary, &status))
            return accept_file(locator, open_entry(binary, name), BY_OUR_PATH);
    }
    return NULL;
}

static struct elf_file *open_by_link(struct locator *locator)
{
    const struct mapped_binary *binary = locator->binary;
    const struct mapping *source = binary->source;
    AUTO_FREE char *name = mem_printf("map_files/%" PRIx64 "-%" PRIx64, source->start, source->end);
    struct elf_file *file = accept_file(locator, open_entry(binary, name), BY_KERNEL_LINK);
    if (file)
        return file;
    AUTO_FREE char *mapped = process_read_link(binary->view->process, name);
    AUTO_FREE char *program = process_read_link(binary->view->process, "exe");
    if (mapped && program && strcmp(mapped, program) == 0)
        file = accept_file(locator, open_entry(binary, "exe"), BY_KERNEL_LINK);
    return file ? file : open_by_descriptor(locator);
}

static struct elf_file *open_original(struct locator *locator, enum file_origin *origin_ret)
{
    const struct root *root = locator->binary->view->root;
    const char *path = locator->binary->source->path;
    *origin_ret = FILE_IN_TOOL_NAMESPACE;
    struct elf_file *file = accept_file(locator, root_open_file(AT_FDCWD, path), BY_OUR_PATH);
    if (file)
        return file;

    *origin_ret = FILE_IN_TARGET_ROOT;
    AUTO_CLOSE int root_fd = root_open_directory(root);
    file =
        accept_file(locator, root_open_file(root_fd, root_inner_path(root, path)), BY_TARGET_PATH);
    if (file)
        return file;

    *origin_ret = FILE_IN_MAP_FILES;
    return open_by_link(locator);
}

/** The program's file, when all of its segments have been moved. A packed one is another build. */
static struct elf_file *open_program(const struct mapped_binary *binary)
{
    AUTO(elf_file_freep) struct elf_file *file = elf_file_try_open(open_entry(binary, "exe"));
    return file && has_headers_of(file, binary) &&
                   (binary->headers.build_id.size || locate_contents_equal(file, binary))
               ? TAKE(file)
               : NULL;
}

/** A loader may still have the file open that it has read. */
static struct elf_file *open_held_build(const struct mapped_binary *binary, char **path_ret)
{
    struct process *process = binary->view->process;
    AUTO_VEC pid_list numbers = {0};
    if (binary->headers.build_id.size)
        process_list_directory(process->dir_fd, "fd", &numbers);
    for (size_t i = 0; i < MIN(numbers.count, MAX_TRIED_DESCRIPTORS); i++) {
        AUTO_FREE char *name = mem_printf("fd/%d", numbers.items[i]);
        AUTO_FREE char *path = process_read_link(process, name);
        /* The kernel's own files can pass for regular ones, and to read some has effects. */
        struct stat status;
        if (!path || *path != '/' || fstatat(process->dir_fd, name, &status, 0) ||
            !status.st_blocks || (uint64_t)status.st_size < memory_image_size(binary))
            continue;
        AUTO(elf_file_freep) struct elf_file *file = elf_file_try_open(open_entry(binary, name));
        if (file && has_headers_of(file, binary)) {
            *path_ret = maps_path_of_link(TAKE(path));
            return TAKE(file);
        }
    }
    return NULL;
}

static struct elf_file *copy_from_memory(const struct mapped_binary *binary, uint64_t *budget_bytes)
{
    uint64_t size = binary->is_displaced ? memory_image_size(binary) : 0;
    if (size > *budget_bytes)
        return NULL;
    *budget_bytes -= size;
    return elf_file_try_open(memory_image_copy(binary));
}

/** The name that a library gives itself, or NULL. */
static char *read_soname(const struct elf_file *file)
{
    char name[NAME_MAX + 1] = "";
    uint64_t offset = file ? elf_file_dynamic_value(file, DT_SONAME) : 0;
    if (offset)
        elf_file_read_address(file, elf_file_dynamic_value(file, DT_STRTAB) + offset, name,
                              NAME_MAX);
    return *name && !strchr(name, '/') ? mem_strdup(name) : NULL;
}

static char *make_up_path(const struct locator *locator, const struct elf_file *file,
                          const char *program_path)
{
    const struct mapped_binary *binary = locator->binary;
    if (binary->source && !binary->source_offset)
        return mem_strdup(binary->source->path);
    AUTO_FREE char *name =
        locator->member_name ? mem_strdup(locator->member_name) : read_soname(file);
    if (binary->source && name)
        return mem_printf("%s!/%s", binary->source->path, name);
    if (binary->source)
        return mem_printf("%s@%#" PRIx64, binary->source->path, binary->source_offset);
    if (program_path)
        return mem_strdup(program_path);
    AUTO_FREE char *build_id = build_id_text(&binary->headers.build_id);
    if (name)
        return TAKE(name);
    return build_id ? mem_printf("[copied:%.8s]", build_id)
                    : mem_printf("[copied:%08" PRIx32 "]", (uint32_t)binary->fingerprint);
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

struct located_file locate_file(const struct mapped_binary *binary, const char *program_path,
                                uint64_t *budget_bytes)
{
    struct locator locator = {binary, .budget_bytes = budget_bytes};
    struct located_file found = {0};
    if (binary->source && binary->source->inode)
        found.file = open_original(&locator, &found.origin);
    if (!found.file && binary->is_displaced) {
        found.origin = FILE_IN_MAP_FILES;
        found.file = program_path ? open_program(binary) : NULL;
        if (found.file)
            found.path = mem_strdup(program_path);
        else
            found.file = open_held_build(binary, &found.path);
    }
    if (!found.file) {
        found.file = copy_from_memory(binary, budget_bytes);
        found.origin = found.file ? FILE_IN_MEMORY : FILE_NOT_FOUND;
    }
    if (!found.path)
        found.path = make_up_path(&locator, found.file, program_path);
    free(locator.member_name);
    return found;
}
