/*
 * Usage: mover [LIBRARY]
 * Works in its own code, or in a plugin's, and moves that code as loaders for huge pages do. Each
 * line says what to move, and into what: "page", "text" or "all" (every segment), and "anonymous",
 * "shared" or "memfd". "other" instead maps different code over the page that it works in,
 * "overwrite" writes that code into the page, and "load PATH" loads another library.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include "target.h"

#define PAGE_BYTES ((uintptr_t)4096)

typedef void work_function(uint64_t rounds);

static work_function *work;
static const char *library;
static char what[16], into[PATH_MAX];

/* No other code that runs shares a page with such a function. */
#define BEGINS_PAGE __attribute__((section("own_pages"), aligned(PAGE_BYTES)))

static NOINLINE BEGINS_PAGE void right_private(uint64_t rounds)
{
    burn(rounds);
}

static NOINLINE BEGINS_PAGE void right_public(uint64_t rounds)
{
    right_private(rounds);
    KEEP_FRAME();
}

static void replace(uintptr_t start, size_t size, const void *contents, int protection)
{
    int fd = -1, flags = MAP_ANONYMOUS | (strcmp(into, "shared") == 0 ? MAP_SHARED : MAP_PRIVATE);
    if (strcmp(into, "memfd") == 0) {
        fd = memfd_create("pages", 0);
        REQUIRE(ftruncate(fd, (off_t)size) == 0);
        flags = MAP_SHARED;
    }
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    REQUIRE(copy != MAP_FAILED);
    close(fd);
    memcpy(copy, contents, size);
    REQUIRE(mprotect(copy, size, protection) == 0);
    REQUIRE(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED);
}

/** The program is listed first, and the library under the path that it was loaded by. */
static int move_segments(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    const ElfW(Phdr) *segments = module->dlpi_phdr;
    if (library && strcmp(module->dlpi_name, library) != 0)
        return 0;
    for (const ElfW(Phdr) *segment = segments; segment < segments + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X || strcmp(what, "all") == 0))
            continue;
        uintptr_t address = module->dlpi_addr + segment->p_vaddr, start = address & -PAGE_BYTES;
        replace(start, ((address + segment->p_memsz + PAGE_BYTES - 1) & -PAGE_BYTES) - start,
                (void *)start,
                PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                    (segment->p_flags & PF_W ? PROT_WRITE : 0));
    }
    return 1;
}

/** Through this file, which needs no change of protection. */
static void overwrite(uintptr_t address, const void *contents, size_t size)
{
    int fd = open("/proc/self/mem", O_RDWR);
    REQUIRE(pwrite(fd, contents, size, (off_t)address) == (ssize_t)size);
    close(fd);
}

static void move(void)
{
#if defined(__x86_64__)
    static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#elif defined(__aarch64__)
    static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    unsigned char other[PAGE_BYTES];
    memset(other, 0xcc, sizeof(other));
    memcpy(other, count_down, sizeof(count_down));
    uintptr_t page = (uintptr_t)right_private;
    if (strcmp(what, "load") == 0)
        REQUIRE(dlopen(into, RTLD_NOW));
    else if (strcmp(what, "other") == 0)
        replace(page, PAGE_BYTES, other, PROT_READ | PROT_EXEC);
    else if (strcmp(what, "overwrite") == 0)
        overwrite(page, other, PAGE_BYTES);
    else if (strcmp(what, "page") == 0)
        replace(page, PAGE_BYTES, (void *)page, PROT_READ | PROT_EXEC);
    else
        REQUIRE(dl_iterate_phdr(move_segments, NULL));
}

static inline __attribute__((always_inline)) void run(void)
{
    say_ready();
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0))
        work(1000000);
}

static NOINLINE void before_moving(void)
{
    run();
}

static NOINLINE void after_moving(void)
{
    run();
}

static NOINLINE void in_other_code(void)
{
    run();
}

int main(int argc, char **argv)
{
    work = right_public;
    library = argc > 1 ? argv[1] : NULL;
    if (library)
        work = *(work_function **)dlsym(dlopen(library, RTLD_NOW), "plugin_work");
    before_moving();
    for (char line[PATH_MAX]; fgets(line, sizeof(line), stdin);) {
        REQUIRE(sscanf(line, "%15s %4095s", what, into) == 2);
        move();
        (strcmp(what, "other") == 0 || strcmp(what, "overwrite") == 0 ? in_other_code
                                                                      : after_moving)();
    }
    return 0;
}
