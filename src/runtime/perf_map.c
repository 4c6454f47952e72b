#include "runtime/perf_map.h"

#include <ctype.h>
#include <string.h>

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/search.h"

struct query_list {
    struct perf_map_query *items;
    size_t count;
};

/** Read a number, with or without "0x", and the blanks that must follow it. */
static bool take_number(const char **cursor, uint64_t *number_ret)
{
    if (!isxdigit((unsigned char)**cursor))
        return false;
    char *end;
    errno = 0;
    *number_ret = strtoull(*cursor, &end, 16);
    *cursor = end + strspn(end, " \t");
    return !errno && *cursor != end;
}

static void apply_line(const char *line, struct query_list queries)
{
    uint64_t start, size;
    if (!take_number(&line, &start) || !take_number(&line, &size) || !*line || start + size < start)
        return;
    for (size_t i = start ? COUNT_UP_TO(queries.items, queries.count, address, start - 1) : 0;
         i < queries.count && queries.items[i].address < start + size; i++) {
        free(queries.items[i].name);
        queries.items[i].name = mem_strndup(line, strcspn(line, "\r"));
    }
}

static int compare_queries(const void *a, const void *b)
{
    return COMPARE(((const struct perf_map_query *)a)->address,
                   ((const struct perf_map_query *)b)->address);
}

void perf_map_search(int fd, struct perf_map_query *queries, size_t count)
{
    if (!count)
        return;
    qsort(queries, count, sizeof(*queries), compare_queries);
    AUTO_FREE char *buffer = mem_alloc(PERF_MAP_MAX_LINE_BYTES, 1);
    bool in_long_line = false;
    for (size_t offset = 0; offset < PERF_MAP_MAX_BYTES;) {
        ssize_t size = pread(fd, buffer, PERF_MAP_MAX_LINE_BYTES, (off_t)offset);
        if (size <= 0)
            return;
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', buffer + size - line)); line = end + 1) {
            *end = '\0';
            if (!in_long_line)
                apply_line(line, (struct query_list){queries, count});
            in_long_line = false;
        }
        if ((size_t)size < PERF_MAP_MAX_LINE_BYTES)
            return;
        in_long_line = line == buffer;
        offset += in_long_line ? size : line - buffer;
    }
}
