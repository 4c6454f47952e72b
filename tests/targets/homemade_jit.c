/*
 * Spins in code that it has generated, and is no runtime that anyone knows. With an argument it
 * writes a perf map, in which hotOuter calls hotInner. With IN_GAP the code lies between two of the
 * program's own segments, which must be far apart.
 */
#include <string.h>
#include <sys/mman.h>

#include "target.h"

/* Each makes a frame. Then one calls the other, which loops over four pauses. */
#if defined(__x86_64__)
#define OUTER_BYTES 11
static const unsigned char functions[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 2,    0,    0,    0,
                                          0x5d, 0xc3, 0x55, 0x48, 0x89, 0xe5, 0xf3, 0x90, 0xf3,
                                          0x90, 0xf3, 0x90, 0xf3, 0x90, 0xeb, 0xf6};
#elif defined(__aarch64__)
/* Their frames have 48 bytes, with the record at the bottom, and neither returns. Jumps to
 * the next instruction stand for the pauses, since an emulator takes interrupts only at jumps. */
#define OUTER_BYTES 16
static const uint32_t functions[] = {0xa9bd7bfd, 0x910003fd, 0x94000002, 0xd4200000,
                                     0xa9bd7bfd, 0x910003fd, 0x14000001, 0x14000001,
                                     0x14000001, 0x14000001, 0x17fffffc};
#endif

int main(int count, char **words)
{
#ifdef IN_GAP
    extern char etext;
    void *place = (void *)(((uintptr_t)&etext | 0x1ffff) + 1);
#else
    void *place = NULL;
#endif
    char *code = mmap(place, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED && (!place || code == place));
    memcpy(code, functions, sizeof(functions));
    __builtin___clear_cache(code, code + sizeof(functions));
    REQUIRE(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    if (count > 1 && strcmp(words[1], "map") == 0) {
        char path[40];
        snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "w");
        REQUIRE(map);
        fprintf(map, "%p %x hotOuter\n%p 20 hotInner\n", code, OUTER_BYTES, code + OUTER_BYTES);
        fclose(map);
    }
    say_ready();
    ((void (*)(void))code)();
}
