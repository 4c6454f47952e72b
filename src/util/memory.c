#include "util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/shortage.h"

/* The stack and our libraries get their memory without asking here, and cannot try again. */
#define SLACK_BYTES MIB
#define RESERVE_STEP_BYTES (256 * KIB)

/* It is never touched, so it counts against the limits but takes no memory. */
static struct {
    void *start;
    size_t size;
} reserve;

static void *map_untouched(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

bool mem_has_room(size_t size)
{
    void *probe = map_untouched(size + SLACK_BYTES);
    if (probe)
        munmap(probe, size + SLACK_BYTES);
    return probe;
}

void mem_release_reserve(void)
{
    if (reserve.start)
        munmap(reserve.start, reserve.size);
    reserve.start = NULL;
    reserve.size = 0;
}

static bool grow_reserve(size_t size)
{
    void *start = reserve.start ? mremap(reserve.start, reserve.size, size, MREMAP_MAYMOVE)
                                : map_untouched(size);
    if (!start || start == MAP_FAILED)
        return false;
    reserve.start = start;
    reserve.size = size;
    return true;
}

bool mem_set_aside(size_t size)
{
    if ((size <= reserve.size || grow_reserve(roundup(size, RESERVE_STEP_BYTES))) &&
        mem_has_room(0))
        return true;
    shortage_note(ENOMEM);
    mem_release_reserve();
    return false;
}

void mem_give_up(void)
{
    fputs("attach-prof: out of memory\n"
          "  free some, or raise the limits that ulimit -v and ulimit -d show\n",
          stderr);
    _exit(1);
}

/** After a failure: make room for another attempt, or end the process. */
static void fall_back(void)
{
    if (!reserve.start)
        mem_give_up();
    shortage_note(ENOMEM);
    mem_release_reserve();
}

void *mem_alloc(size_t count, size_t size)
{
    void *block;
    while (!(block = calloc(MAX(count, 1), MAX(size, 1))))
        fall_back();
    return block;
}

void *mem_resize(void *block, size_t count, size_t size)
{
    void *resized;
    while (!(resized = reallocarray(block, MAX(count, 1), MAX(size, 1))))
        fall_back();
    return resized;
}

void *mem_try_resize(void *block, size_t old_size, size_t size)
{
    return mem_has_room(size - old_size) ? realloc(block, size) : NULL;
}

char *mem_strdup(const char *text)
{
    return mem_strndup(text, strlen(text));
}

char *mem_strndup(const char *text, size_t length)
{
    char *copy;
    while (!(copy = strndup(text, length)))
        fall_back();
    return copy;
}

char *mem_vprintf(const char *format, va_list arguments)
{
    for (;; fall_back()) {
        char *text;
        va_list copy;
        va_copy(copy, arguments);
        int length = vasprintf(&text, format, copy);
        va_end(copy);
        if (length >= 0)
            return text;
    }
}

char *mem_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = mem_vprintf(format, arguments);
    va_end(arguments);
    return text;
}
