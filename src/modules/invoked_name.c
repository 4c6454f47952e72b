#include "modules/invoked_name.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "proc/pages.h"
#include "util/text.h"

#define MAX_AUXV_ENTRIES 64

/** The path that was passed to exec. Unlike argv[0], it is out of the way of a process title. */
static bool read_exec_path(struct process *process, char path[PATH_MAX])
{
    Elf64_auxv_t entries[MAX_AUXV_ENTRIES] = {0};
    AUTO_CLOSE int fd = process_open_entry(process, "auxv", O_RDONLY);
    if (fd < 0 || read(fd, entries, sizeof(entries)) <= 0)
        return false;
    uint64_t address = 0;
    for (size_t i = 0; i < MAX_AUXV_ENTRIES; i++)
        address = entries[i].a_type == AT_EXECFN ? entries[i].a_un.a_val : address;
    /* A forked process shares that page with its parent, and should go on doing so. */
    AUTO(pages_close) struct pages pages;
    pages_init(&pages, process);
    page_source_read(&pages.source, address, path, PATH_MAX);
    return *path && memchr(path, '\0', PATH_MAX);
}

/** By paths, and not by what is mapped: after an upgrade both lead to the new file. */
static bool are_one_file(const struct root *root, const char *first, const char *second)
{
    AUTO_CLOSE int root_fd = root_open_directory(root);
    if (root_fd < 0)
        return false;
    AUTO_CLOSE int first_fd = root_resolve(root_fd, first);
    AUTO_CLOSE int second_fd = root_resolve(root_fd, second);
    struct stat a, b;
    return first_fd >= 0 && second_fd >= 0 && fstat(first_fd, &a) == 0 &&
           fstat(second_fd, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

char *invoked_name_find(const struct root *root, const char *path)
{
    char invoked[PATH_MAX];
    if (!read_exec_path(root->process, invoked))
        return NULL;
    const char *name = text_base_name(invoked), *program = root_inner_path(root, path);
    /* /proc/self/exe and /dev/fd/3 lead to the program too, but are no names. */
    if (text_starts_with(text_base_name(program), name) || text_starts_with(invoked, "/proc/") ||
        text_starts_with(invoked, "/dev/fd/"))
        return NULL;
    /* A script is passed to exec too. The directory that a relative path began in is not known. */
    AUTO_FREE char *link =
        *invoked == '/'
            ? mem_strdup(invoked)
            : mem_printf("%.*s%s", (int)(text_base_name(program) - program), program, name);
    return are_one_file(root, link, program) ? mem_strdup(name) : NULL;
}
