#include "modules/debug_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <zlib.h>

#include "modules/debug_access.h"
#include "modules/split_files.h"
#include "util/shortage.h"
#include "util/text.h"

#define MAX_LISTED_FILES 4096
#define MAX_LINK_BYTES (PATH_MAX + BUILD_ID_MAX_BYTES)

/** One search for one file. */
struct hunt {
    const char *build_id; /* what the file must have; without one, the checksum decides */
    uint32_t checksum;
    const char *name;        /* from the link section, or NULL */
    const char *binary_path; /* of the file that holds the link */
    bool accepts_stripped;
    uid_t chooser; /* of the name and the build id: see debug_access.h */
    struct debug_account *account;

    int root_fd; /* where we are looking now */
    const char *place;
    bool is_beside_binary;

    struct elf_file *found;
    struct debug_origin *origin;
};

void debug_origin_free(struct debug_origin *origin)
{
    free(origin->path);
    free(origin->refused_path);
    free(origin->private_path);
    *origin = (struct debug_origin){0};
}

/** The checksum of @count zeros after bytes whose checksum is @checksum, without reading any. */
static uint32_t add_zeros(uint32_t checksum, off_t count)
{
    /* Zeros only shift the register, which is what combining does to its first argument. */
    return ~(uint32_t)crc32_combine((uint32_t)~checksum, 0, count);
}

/** False if the budget does not last for the whole file. */
static bool compute_checksum(const struct elf_file *file, uint32_t *checksum_ret)
{
    AUTO_DEBUG_TASK task = debug_task_begin(file->account, DEBUG_LINKED_FILE);
    unsigned char piece[32 * KIB];
    uint32_t checksum = 0;
    off_t end = file->status.st_size;
    for (off_t at = 0; at < end;) {
        if (!debug_task_may_take(&task, 0))
            return false;
        off_t data = lseek(file->fd, at, SEEK_DATA);
        data = data >= 0 ? MIN(data, end) : errno == ENXIO ? end : at;
        size_t size = elf_file_read(file, data, piece, MIN(sizeof(piece), (size_t)(end - data)));
        checksum = crc32(data > at ? add_zeros(checksum, data - at) : checksum, piece, size);
        at = size ? data + (off_t)size : end;
    }
    *checksum_ret = checksum;
    return true;
}

static bool has_build_id(const struct elf_file *file, const char *build_id)
{
    return file->build_id && strcmp(file->build_id, build_id) == 0;
}

struct elf_file *debug_files_open_path(const char *path, const char *build_id)
{
    AUTO(elf_file_freep) struct elf_file *file = elf_file_try_open(root_open_file(AT_FDCWD, path));
    return file && has_build_id(file, build_id) ? TAKE(file) : NULL;
}

static bool has_names(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_has_dwarf(file, "info") || elf_file_has_dwarf(file, "str") ||
           elf_file_section(file, ".symtab", &header);
}

/** A file that is @expected at its path is worth a word if it is of another build. */
PRINTF_LIKE(3, 4) static void try_path(struct hunt *hunt, bool expected, const char *format, ...)
{
    if (hunt->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = mem_vprintf(format, arguments);
    va_end(arguments);

    bool may_climb = hunt->name && strchr(hunt->name, '/') && strstr(path, "/../");
    struct debug_candidate candidate = {hunt->root_fd, path, !hunt->is_beside_binary && !may_climb};
    int fd = debug_access_open(&candidate, hunt->chooser);
    if (fd < 0 && errno == EPERM && expected && !hunt->origin->private_path)
        hunt->origin->private_path = TAKE(path);
    AUTO(elf_file_freep) struct elf_file *file = elf_file_try_open(fd);
    if (!file || !(hunt->accepts_stripped || has_names(file)))
        return;
    file->account = hunt->account;
    uint32_t checksum = 0;
    if (!hunt->build_id && !compute_checksum(file, &checksum))
        return;
    if (hunt->build_id ? has_build_id(file, hunt->build_id) : checksum == hunt->checksum) {
        hunt->found = TAKE(file);
        free(hunt->origin->path);
        hunt->origin->path = TAKE(path);
        hunt->origin->found_in = hunt->place;
    } else if (expected && !hunt->origin->refused_path) {
        hunt->origin->refused_path = TAKE(path);
    }
}

static int directory_length(const char *path)
{
    return (int)(text_base_name(path) - path);
}

/** A directory laid out like /usr/lib/debug. */
static void try_tree(struct hunt *hunt, const char *tree, const char *binary_path)
{
    if (hunt->build_id)
        try_path(hunt, true, "%s/.build-id/%.2s/%s.debug", tree, hunt->build_id,
                 hunt->build_id + 2);
    if (hunt->name)
        try_path(hunt, true, "%s%.*s%s", tree, directory_length(binary_path), binary_path,
                 hunt->name);
}

static void try_namespace(struct hunt *hunt, int root_fd, const char *place, const char *path)
{
    hunt->root_fd = root_fd;
    hunt->place = place;
    try_tree(hunt, DEBUG_SYSTEM_DIRECTORY, path);
    if (!hunt->name)
        return;
    hunt->is_beside_binary = true;
    if (hunt->name[0] == '/') {
        try_path(hunt, true, "%s", hunt->name);
    } else {
        try_path(hunt, true, "%.*s%s", directory_length(path), path, hunt->name);
        try_path(hunt, true, "%.*s.debug/%s", directory_length(path), path, hunt->name);
    }
    hunt->is_beside_binary = false;
}

/** People drop a debug file or an unstripped binary into a directory under any name. */
static void try_every_file(struct hunt *hunt, const char *directory)
{
    AUTO(closedirp) DIR *listing = opendir(directory);
    if (!listing)
        shortage_note(errno);
    const struct dirent *entry;
    for (int i = 0; listing && !hunt->found && i < MAX_LISTED_FILES && (entry = readdir(listing));
         i++)
        try_path(hunt, false, "%s/%s", directory, entry->d_name);
}

static void try_directory(struct hunt *hunt, const char *directory)
{
    hunt->root_fd = AT_FDCWD;
    hunt->place = "debug_dir";
    try_tree(hunt, directory, hunt->binary_path);
    /* An unpacked debug package. */
    AUTO_FREE char *unpacked = mem_printf("%s" DEBUG_SYSTEM_DIRECTORY, directory);
    try_tree(hunt, unpacked, hunt->binary_path);
    if (hunt->name) {
        try_path(hunt, true, "%s/%s", directory, text_base_name(hunt->name));
        try_path(hunt, false, "%s/%s", directory, hunt->name);
        if (text_starts_with(hunt->name, DEBUG_SYSTEM_DIRECTORY "/"))
            try_path(hunt, false, "%s%s", directory, hunt->name + strlen(DEBUG_SYSTEM_DIRECTORY));
    }
    if (!hunt->build_id)
        return;
    try_path(hunt, true, "%s/%s.debug", directory, text_base_name(hunt->binary_path));
    try_path(hunt, true, "%s/%s", directory, text_base_name(hunt->binary_path));
    try_path(hunt, false, "%s%s", directory, hunt->binary_path);
    try_every_file(hunt, directory);
}

static struct elf_file *run_hunt(struct hunt *hunt, const struct root *root,
                                 const struct debug_search *search)
{
    try_namespace(hunt, AT_FDCWD, "tool_namespace", hunt->binary_path);
    if (root && !root->is_ours) {
        AUTO_CLOSE int root_fd = root_open_directory(root);
        try_namespace(hunt, root_fd, "target_root", root_inner_path(root, hunt->binary_path));
    }
    for (size_t i = 0; i < search->directory_count && !hunt->found; i++)
        try_directory(hunt, search->directories[i]);
    return hunt->found;
}

static char *load_link(const struct elf_file *file, const char *section, size_t *size_ret)
{
    GElf_Shdr header;
    if (!elf_file_section(file, section, &header) || header.sh_size > MAX_LINK_BYTES)
        return NULL;
    return elf_file_load_section(file, section, size_ret);
}

/** Without a process, whoever owns @file may have run it. */
static uid_t find_chooser(const struct elf_file *file, const struct root *root)
{
    return debug_access_chooser(file, root ? root->user : file->status.st_uid);
}

/** .gnu_debuglink holds a file name, padding to four bytes, and that file's CRC-32. */
static char *read_debug_link(const struct elf_file *file, uint32_t *checksum_ret)
{
    size_t size;
    AUTO_FREE char *link = load_link(file, ".gnu_debuglink", &size);
    if (!link || !*link || strchr(link, '/'))
        return NULL;
    size_t offset = roundup(strlen(link) + 1, sizeof(*checksum_ret));
    if (offset + sizeof(*checksum_ret) > size)
        return NULL;
    memcpy(checksum_ret, link + offset, sizeof(*checksum_ret));
    return TAKE(link);
}

/** .gnu_debugaltlink holds a path, and then that file's build id. */
static char *read_shared_link(const struct image *image, char **build_id_ret)
{
    const struct elf_file *file = image_dwarf_file(image);
    if (!file || image_shared_dwarf_file(image))
        return NULL;
    size_t size;
    AUTO_FREE char *link = load_link(file, ".gnu_debugaltlink", &size);
    if (!link)
        return NULL;
    size_t offset = strlen(link) + 1;
    if (offset + 2 > size || size - offset > BUILD_ID_MAX_BYTES)
        return NULL;
    struct build_id id = {.size = size - offset};
    memcpy(id.bytes, link + offset, id.size);
    *build_id_ret = build_id_text(&id);
    return TAKE(link);
}

char *debug_files_missing_shared_id(const struct image *image)
{
    char *build_id = NULL;
    free(read_shared_link(image, &build_id));
    return build_id;
}

static void attach_shared_file(struct image *image, const char *linking_path,
                               const struct root *root, const struct debug_search *search)
{
    AUTO_FREE char *build_id = NULL;
    AUTO_FREE char *name = read_shared_link(image, &build_id);
    if (!name)
        return;
    AUTO(debug_origin_free) struct debug_origin origin = {0};
    struct hunt hunt = {.build_id = build_id,
                        .name = name,
                        .binary_path = linking_path,
                        .chooser = find_chooser(image_dwarf_file(image), root),
                        .account = image_file(image)->account,
                        .origin = &origin};
    image_set_shared_dwarf_file(image, run_hunt(&hunt, root, search));
}

/** Our copy of a build may be stripped while the container's own is not. */
static void try_target_copy(struct hunt *hunt, const struct root *root)
{
    AUTO_CLOSE int root_fd = root_open_directory(root);
    hunt->root_fd = root_fd;
    hunt->place = "target_root";
    try_path(hunt, false, "%s", root_inner_path(root, hunt->binary_path));
}

void debug_files_attach(struct image *image, const char *path, const struct root *root,
                        const struct debug_search *search, struct debug_origin *origin)
{
    struct hunt hunt = {.build_id = image_build_id(image),
                        .binary_path = path,
                        .chooser = find_chooser(image_file(image), root),
                        .account = image_file(image)->account,
                        .origin = origin};
    AUTO_FREE char *name = read_debug_link(image_file(image), &hunt.checksum);
    hunt.name = name;
    /* A binary may have the DWARF of a few objects only, so a link or a directory is followed. */
    if (name || (hunt.build_id && (search->directory_count || !image_dwarf_file(image))))
        run_hunt(&hunt, root, search);
    if (hunt.build_id && root && !root->is_ours && !has_names(image_file(image)))
        try_target_copy(&hunt, root);
    image_set_debug_file(image, hunt.found);
    attach_shared_file(image, origin->path ? origin->path : path, root, search);
    split_files_attach(image, path, origin->path, root, search->directories,
                       search->directory_count);
}

struct image *debug_files_open_build(const char *build_id, const char *path,
                                     const struct debug_search *search, struct debug_origin *origin)
{
    struct elf_file *file = debug_files_open_path(path, build_id);
    struct hunt hunt = {.build_id = build_id, .binary_path = path, .origin = origin};
    if (!file)
        file = run_hunt(&hunt, NULL, search);
    if (!file) {
        hunt.accepts_stripped = true;
        file = run_hunt(&hunt, NULL, search);
    }
    if (!file)
        return NULL;
    struct image *image = image_new(file);
    debug_files_attach(image, path, NULL, search, origin);
    return image;
}
