#include "runtime/perf_map.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/search.h"

/** The budget is asked for the memory of names in steps of this size. */
#define NAMES_STEP_BYTES (16 * MIB)

struct search {
    struct perf_map_query *queries;
    size_t count, unanswered;
    size_t *skip_to; /* for each query: itself while it is unanswered, and then a later one */
    const struct debug_task *task;
    size_t name_bytes; /* since the budget was last asked */
    bool must_stop;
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

/** The first unanswered query from @index on, or the count. Shortens the way for the next time. */
static size_t next_unanswered(struct search *search, size_t index)
{
    size_t *skip_to = search->skip_to;
    while (skip_to[index] != index) {
        skip_to[index] = skip_to[skip_to[index]];
        index = skip_to[index];
    }
    return index;
}

static void answer(struct search *search, size_t index, const char *name)
{
    size_t length = strcspn(name, "\r");
    search->queries[index].name = mem_strndup(name, length);
    search->skip_to[index] = index + 1;
    search->unanswered--;
    search->name_bytes += length;
    if (search->name_bytes >= NAMES_STEP_BYTES) {
        search->must_stop = !debug_task_may_take(search->task, NAMES_STEP_BYTES);
        search->name_bytes = 0;
    }
}

static void apply_line(struct search *search, const char *line)
{
    uint64_t start, size;
    if (!take_number(&line, &start) || !take_number(&line, &size) || !*line || start + size < start)
        return;
    size_t i = start ? COUNT_UP_TO(search->queries, search->count, address, start - 1) : 0;
    while (!search->must_stop && (i = next_unanswered(search, i)) < search->count &&
           search->queries[i].address < start + size)
        answer(search, i, line);
}

/**
 * Apply the whole lines among the @size bytes of @piece, the last first. Returns how many bytes at
 * its start belong to a line that may begin earlier, or 0 if that line is too long anyway.
 */
static size_t apply_piece(struct search *search, char *piece, size_t size, bool starts_file)
{
    char *end = memrchr(piece, '\n', size);
    while (end) {
        char *before = memrchr(piece, '\n', end - piece);
        if (!before && !starts_file)
            return end + 1 < piece + size ? end + 1 - piece : 0;
        *end = '\0';
        apply_line(search, before ? before + 1 : piece);
        end = before;
    }
    return 0;
}

static int compare_queries(const void *a, const void *b)
{
    return COMPARE(((const struct perf_map_query *)a)->address,
                   ((const struct perf_map_query *)b)->address);
}

void perf_map_search(int fd, struct perf_map_query *queries, size_t count,
                     struct debug_account *account)
{
    struct stat status;
    if (!count || fstat(fd, &status))
        return;
    AUTO_DEBUG_TASK task = debug_task_begin(account, DEBUG_PERF_MAP);
    qsort(queries, count, sizeof(*queries), compare_queries);
    AUTO_FREE size_t *skip_to = mem_alloc(count + 1, sizeof(*skip_to));
    for (size_t i = 0; i <= count; i++)
        skip_to[i] = i;
    struct search search = {queries, count, count, skip_to, .task = &task};

    /* Backwards, so that each answer is final, and right even if the rest is never read. */
    AUTO_FREE char *piece = mem_alloc(PERF_MAP_MAX_LINE_BYTES, 1);
    size_t bytes_read = 0;
    for (off_t end = status.st_size; end && search.unanswered && !search.must_stop;) {
        if (bytes_read >= PERF_MAP_MAX_BYTES) {
            debug_task_give_up(&task, DEBUG_OVER_SIZE);
            return;
        }
        size_t size = MIN((size_t)end, PERF_MAP_MAX_LINE_BYTES);
        off_t start = end - (off_t)size;
        if (!debug_task_may_take(&task, 0) || pread(fd, piece, size, start) != (ssize_t)size)
            return;
        bytes_read += size;
        bool starts_in_hole = !piece[0];
        size_t rest = apply_piece(&search, piece, size, start == 0);
        end = !rest && starts_in_hole ? file_skip_hole_backwards(fd, start) : start + (off_t)rest;
    }
}
