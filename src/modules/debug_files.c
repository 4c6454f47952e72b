#include "modules/debug_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <zlib.h>

#include "util/shortage.h"
#include "util/text.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MAX_LISTED_FILES 4096

DEFINE_CLEANUP(DIR *, closedir)

/** One search for one file. */
struct hunt {
    const char *build_id; /* what the file must have; without one, the checksum decides */
    uint32_t checksum;
    const char *name;        /* from the link section, or NULL */
    const char *binary_path; /* of the file that holds the link */
    bool accepts_stripped;

    int root_fd; /* where we are looking now */
    const char *place;

    struct elf_file *found;
    struct debug_origin *origin;
};

void debug_origin_free(struct debug_origin *origin)
{
    free(origin->path);
    free(origin->refused_path);
    *origin = (struct debug_origin){0};
}

static uint32_t file_checksum(const struct elf_file *file)
{
    unsigned char piece[32 * KIB];
    uint32_t checksum = 0;
    uint64_t end = MIN((uint64_t)file->status.st_size, 4 * GIB);
    size_t size;
    for (uint64_t at = 0; at < end && (size = elf_file_read(file, at, piece, sizeof(piece)));
         at += size)
        checksum = crc32(checksum, piece, size);
    return checksum;
}

static bool has_build_id(const struct elf_file *file, const char *build_id)
{
    return file->build_id && strcmp(file->build_id, build_id) == 0;
}

static struct elf_file *open_in(int root_fd, const char *path)
{
    return elf_file_try_open(root_open_file(root_fd, path));
}

struct elf_file *debug_files_open_path(const char *path, const char *build_id)
{
    AUTO(elf_file_freep) struct elf_file *file = open_in(AT_FDCWD, path);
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

    AUTO(elf_file_freep) struct elf_file *file = open_in(hunt->root_fd, path);
    if (!file || !(hunt->accepts_stripped || has_names(file)))
        return;
    if (hunt->build_id ? has_build_id(file, hunt->build_id)
                       : file_checksum(file) == hunt->checksum) {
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
    try_tree(hunt, SYSTEM_DIRECTORY, path);
    if (!hunt->name)
        return;
    if (hunt->name[0] == '/') {
        try_path(hunt, true, "%s", hunt->name);
    } else {
        try_path(hunt, true, "%.*s%s", directory_length(path), path, hunt->name);
        try_path(hunt, true, "%.*s.debug/%s", directory_length(path), path, hunt->name);
    }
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
    AUTO_FREE char *unpacked = mem_printf("%s" SYSTEM_DIRECTORY, directory);
    try_tree(hunt, unpacked, hunt->binary_path);
    if (hunt->name) {
        try_path(hunt, true, "%s/%s", directory, text_base_name(hunt->name));
        try_path(hunt, false, "%s/%s", directory, hunt->name);
        if (text_starts_with(hunt->name, SYSTEM_DIRECTORY "/"))
            try_path(hunt, false, "%s%s", directory, hunt->name + strlen(SYSTEM_DIRECTORY));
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

/** .gnu_debuglink holds a file name, padding to four bytes, and that file's CRC-32. */
static char *read_debug_link(const struct elf_file *file, uint32_t *checksum_ret)
{
    size_t size;
    AUTO_FREE char *link = elf_file_load_section(file, ".gnu_debuglink", &size);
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
    AUTO_FREE char *link = elf_file_load_section(file, ".gnu_debugaltlink", &size);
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
    struct hunt hunt = {
        .build_id = build_id, .name = name, .binary_path = linking_path, .origin = &origin};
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
    struct hunt hunt = {.build_id = image_build_id(image), .binary_path = path, .origin = origin};
    AUTO_FREE char *name = read_debug_link(image_file(image), &hunt.checksum);
    hunt.name = name;
    /* A binary may have the DWARF of a few objects only, so a link or a directory is followed. */
    if (name || (hunt.build_id && (search->directory_count || !image_dwarf_file(image))))
        run_hunt(&hunt, root, search);
    if (hunt.build_id && root && !root->is_ours && !has_names(image_file(image)))
        try_target_copy(&hunt, root);
    image_set_debug_file(image, hunt.found);
    attach_shared_file(image, origin->path ? origin->path : path, root, search);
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
