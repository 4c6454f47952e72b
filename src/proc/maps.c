#include "proc/maps.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "util/file.h"
#include "util/search.h"
#include "util/text.h"

#define MAX_MAPS_BYTES (256 * MIB)
#define DELETED " (deleted)"

/** Read a number and the @separator that must follow it. */
static bool take_number(char **cursor, int base, char separator, uint64_t *number_ret)
{
    char *end;
    *number_ret = strtoull(*cursor, &end, base);
    if (end == *cursor || *end != separator)
        return false;
    *cursor = end + 1;
    return true;
}

/** The kernel escapes line breaks in paths, and nothing else. */
static void unescape_newlines(char *path)
{
    for (char *escape; (escape = strstr(path, "\\012")); path = escape + 1) {
        *escape = '\n';
        memmove(escape + 1, escape + 4, strlen(escape + 4) + 1);
    }
}

char *maps_path_of_link(char *link)
{
    if (link && text_ends_with(link, DELETED))
        link[strlen(link) - strlen(DELETED)] = '\0';
    return link;
}

static bool parse_line(char *line, struct mapping *mapping)
{
    if (!take_number(&line, 16, '-', &mapping->start) ||
        !take_number(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
        return false;
    mapping->readable = line[0] == 'r';
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    line += 5;

    uint64_t major, minor;
    if (!take_number(&line, 16, ' ', &mapping->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor))
        return false;
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(line, &line, 10);

    line += strspn(line, " ");
    mapping->deleted = text_ends_with(line, DELETED);
    unescape_newlines(maps_path_of_link(line));
    mapping->path = line;
    return mapping->start < mapping->end;
}

void maps_parse(char *text, struct maps *maps)
{
    free(maps->text);
    maps->text = text;
    maps->mappings.count = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping mapping;
        if (!parse_line(line, &mapping))
            continue;
        /* The file is read in pieces, between which a mapping can grow over earlier ones. */
        while (maps->mappings.count &&
               maps->mappings.items[maps->mappings.count - 1].end > mapping.start)
            maps->mappings.count--;
        VEC_PUSH(&maps->mappings, mapping);
    }
}

struct error *maps_read(struct process *process, struct maps *maps)
{
    AUTO_CLOSE int fd = process_open_entry(process, "maps", O_RDONLY);
    AUTO_FREE char *text = fd < 0 ? NULL : file_read_all(fd, MAX_MAPS_BYTES, NULL);
    if (!text)
        return error_errno("cannot read the mappings of process %d", process->pid);
    if (!*text)
        return error_new(ERROR_NO_PROCESS, "process %d has exited", process->pid);
    maps_parse(TAKE(text), maps);
    return NULL;
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
    return FIND_RANGE(&maps->mappings, address);
}

uint64_t maps_query_inode(int maps_fd, uint64_t address)
{
    /* The kernel's struct procmap_query and PROCMAP_QUERY, which older headers lack. */
    struct {
        uint64_t size, flags, address;
        uint64_t start, end, protection, page_size, offset, inode;
        uint64_t unused[4];
    } query = {.size = sizeof(query), .address = address};
    return ioctl(maps_fd, _IOWR('f', 17, query), &query) ? 0 : query.inode;
}

void maps_free(struct maps *maps)
{
    VEC_FREE(&maps->mappings);
    free(TAKE(maps->text));
}
