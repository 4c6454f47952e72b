/*
 * Usage: loader [CROWD]
 * Loads libraries by itself, and calls their entry points in turn. Each line is "HOW OFFSET FILE":
 *
 *     map    maps the segments from the file, as Android does from an archive
 *     read   reads them into anonymous memory, and gives each its protection
 *     keep   likewise, but leaves the file open
 *     pool   reads them into the next free part of one mapping that allows everything
 *     flat   reads the file into that in one piece, wherever its segments belong
 *     over   reads them into the place of the last library, which is then no longer called
 *
 * First it makes CROWD mappings of code that is in no binary, as a JIT compiler would.
 */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "target.h"

#define PAGE_BYTES 4096
#define ROOM_BYTES (64 * PAGE_BYTES)
#define MAX_LIBRARIES 8
#define EVERYTHING (PROT_READ | PROT_WRITE | PROT_EXEC)

typedef void work_function(uint64_t rounds);

static work_function *entries[MAX_LIBRARIES];
static size_t count;

static char *reserve(size_t size, int protection)
{
    char *room = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(room != MAP_FAILED);
    return room;
}

static void load_segment(const char *how, char *base, const Elf64_Phdr *segment, int fd, off_t at)
{
    size_t skipped = segment->p_vaddr % PAGE_BYTES, size = skipped + segment->p_memsz;
    char *start = base + segment->p_vaddr - skipped;
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    at += (off_t)(segment->p_offset - skipped);
    bool is_pooled = strcmp(how, "pool") == 0;
    if (strcmp(how, "map") == 0) {
        REQUIRE(mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED, fd, at) != MAP_FAILED);
        return;
    }
    REQUIRE(is_pooled || mprotect(start, size, PROT_READ | PROT_WRITE) == 0);
    REQUIRE(pread(fd, start, skipped + segment->p_filesz, at) > 0);
    REQUIRE(is_pooled || mprotect(start, size, protection) == 0);
}

static void load(const char *how, off_t at, const char *path)
{
    static char *pool, *base;
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segments[32];
    } headers;
    int fd = open(path, O_RDONLY);
    REQUIRE(pread(fd, &headers, sizeof(headers), at) == sizeof(headers) && count < MAX_LIBRARIES);
    bool is_flat = strcmp(how, "flat") == 0;
    if (is_flat || strcmp(how, "pool") == 0) {
        base = pool ?: reserve(MAX_LIBRARIES * ROOM_BYTES, EVERYTHING);
        pool = base + ROOM_BYTES;
    } else if (strcmp(how, "over") == 0) {
        count--;
    } else {
        base = reserve(ROOM_BYTES, PROT_NONE);
    }
    uint64_t entry = headers.file.e_entry;
    REQUIRE(!is_flat || pread(fd, base, ROOM_BYTES, at) > 0);
    for (size_t i = 0; i < headers.file.e_phnum; i++) {
        const Elf64_Phdr *segment = &headers.segments[i];
        if (segment->p_type == PT_LOAD && !is_flat)
            load_segment(how, base, segment, fd, at);
        else if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            entry += segment->p_offset - segment->p_vaddr;
    }
    entries[count++] = (work_function *)(base + entry);
    if (strcmp(how, "keep") != 0)
        close(fd);
}

static inline __attribute__((always_inline)) void run(void)
{
    say_ready();
    for (size_t turn = 0; count && !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0);)
        entries[turn++ % count](1000000);
}

static NOINLINE void run_first(void)
{
    run();
}

static NOINLINE void run_replacement(void)
{
    run();
}

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        char *code = reserve(2 * PAGE_BYTES, PROT_READ | PROT_WRITE);
        *code = 1;
        REQUIRE(mprotect(code, PAGE_BYTES, PROT_READ | PROT_EXEC) == 0);
    }
    char how[8] = "", line[PATH_MAX];
    for (;;) {
        (strcmp(how, "over") == 0 ? run_replacement : run_first)();
        if (!fgets(line, sizeof(line), stdin))
            return 0;
        const char *word = strtok(line, " ");
        snprintf(how, sizeof(how), "%s", word);
        off_t at = strtol(strtok(NULL, " "), NULL, 10);
        load(how, at, strtok(NULL, "\n"));
    }
}
