#include "modules/split_files.h"

#include <dirent.h>
#include <fcntl.h>

#include "modules/debug_access.h"
#include "util/descriptors.h"
#include "util/shortage.h"
#include "util/text.h"

#define MAX_LISTED_FILES 4096

struct finder {
    struct split_finder base;
    const char *const *directories;
    size_t directory_count;
    uid_t chooser; /* of the names and the ids: see debug_access.h */
    struct debug_account *account;
    char *path, *debug_path;
    char *inner_path; /* as the process spells it */
    int root_fd;      /* a spare; -1 if the process's root is ours */
};

/** One search in one place. */
struct hunt {
    const struct finder *finder;
    const struct split_request *request;
    int root_fd;
    bool is_designated;
    bool found;
};

PRINTF_LIKE(2, 3) static void try_path(struct hunt *hunt, const char *format, ...)
{
    if (hunt->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = mem_vprintf(format, arguments);
    va_end(arguments);
    bool may_climb = hunt->request->name && strstr(path, "/../");
    struct debug_candidate candidate = {hunt->root_fd, path, hunt->is_designated && !may_climb};
    struct elf_file *file = elf_file_try_open(debug_access_open(&candidate, hunt->finder->chooser));
    if (!file)
        return;
    file->account = hunt->finder->account;
    hunt->found = hunt->request->accept(hunt->request->context, file);
}

/** A build tree may have been copied to @directory whole, in part, or file by file. */
static void try_dwo_under(struct hunt *hunt, const char *directory)
{
    const char *name = hunt->request->name;
    try_path(hunt, "%s/%s", directory, name);
    if (strchr(name, '/'))
        try_path(hunt, "%s/%s", directory, text_base_name(name));
    if (name[0] != '/' && hunt->request->directory)
        try_path(hunt, "%s/%s/%s", directory, hunt->request->directory, name);
}

static void try_namespace(struct hunt *hunt, const char *path, const char *debug_path)
{
    const char *name = hunt->request->name, *directory = hunt->request->directory;
    if (!name) {
        try_path(hunt, "%s.dwp", path);
        try_path(hunt, DEBUG_SYSTEM_DIRECTORY "%s.dwp", path);
        if (debug_path)
            try_path(hunt, "%s.dwp", debug_path);
        if (debug_path && text_ends_with(debug_path, ".debug"))
            try_path(hunt, "%.*s.dwp", (int)(strlen(debug_path) - strlen(".debug")), debug_path);
        return;
    }
    if (name[0] == '/')
        try_path(hunt, "%s", name);
    else if (directory && directory[0] == '/')
        try_path(hunt, "%s/%s", directory, name);
    AUTO_FREE char *beside = mem_strndup(path, text_base_name(path) - path);
    try_dwo_under(hunt, beside);
}

static void try_directory(struct hunt *hunt, const char *directory, const char *path)
{
    if (hunt->request->name) {
        try_dwo_under(hunt, directory);
        return;
    }
    try_path(hunt, "%s/%s.dwp", directory, text_base_name(path));
    try_path(hunt, "%s%s.dwp", directory, path);
    try_path(hunt, "%s" DEBUG_SYSTEM_DIRECTORY "%s.dwp", directory, path);
    AUTO(closedirp) DIR *listing = opendir(directory);
    if (!listing)
        shortage_note(errno);
    const struct dirent *entry;
    for (int i = 0; listing && !hunt->found && i < MAX_LISTED_FILES && (entry = readdir(listing));
         i++) {
        if (text_ends_with(entry->d_name, ".dwp"))
            try_path(hunt, "%s/%s", directory, entry->d_name);
    }
}

static bool find(struct split_finder *base, const struct split_request *request)
{
    const struct finder *finder = (const struct finder *)base;
    struct hunt hunt = {finder, request, .root_fd = AT_FDCWD};
    try_namespace(&hunt, finder->path, finder->debug_path);
    if (!hunt.found && finder->root_fd >= 0) {
        /* A copy, since opening a file may close a spare. */
        AUTO_CLOSE int root_fd = fcntl(finder->root_fd, F_DUPFD_CLOEXEC, 0);
        hunt.root_fd = root_fd;
        if (root_fd < 0)
            shortage_note(errno);
        else
            try_namespace(&hunt, finder->inner_path, finder->debug_path);
    }
    hunt.root_fd = AT_FDCWD;
    hunt.is_designated = true;
    for (size_t i = 0; i < finder->directory_count && !hunt.found; i++)
        try_directory(&hunt, finder->directories[i], finder->inner_path);
    return hunt.found;
}

static void free_finder(struct split_finder *base)
{
    struct finder *finder = (struct finder *)base;
    descriptors_close_spare(&finder->root_fd);
    free(finder->path);
    free(finder->debug_path);
    free(finder->inner_path);
    free(finder);
}

void split_files_attach(struct image *image, const char *path, const char *debug_path,
                        const struct root *root, const char *const *directories,
                        size_t directory_count)
{
    const struct elf_file *binary = image_file(image);
    struct finder *finder = MEM_NEW(struct finder);
    *finder = (struct finder){
        .base = {find, free_finder},
        .directories = directories,
        .directory_count = directory_count,
        .chooser = debug_access_chooser(binary, root ? root->user : binary->status.st_uid),
        .account = binary->account,
        .path = mem_strdup(path),
        .debug_path = debug_path ? mem_strdup(debug_path) : NULL,
        .inner_path = mem_strdup(root ? root_inner_path(root, path) : path),
        .root_fd = -1,
    };
    /* Every binary with split DWARF has a table of addresses. */
    const struct elf_file *dwarf = image_dwarf_file(image);
    if (root && !root->is_ours && dwarf && elf_file_has_dwarf(dwarf, "addr")) {
        finder->root_fd = root_open_directory(root);
        descriptors_keep_spare(&finder->root_fd, SPARE_FOR_ACCURACY);
    }
    image_set_split_finder(image, &finder->base);
}
