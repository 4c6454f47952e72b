/*
 * Spins two inlined calls deep, beside 26 KiB of functions that --gc-sections discards. Their DWARF
 * stays behind at low addresses, over the live code. Tests find the lines by the comments.
 */
#include "assembly.h"
#include "target.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#ifdef IN_ORDINARY_SECTIONS
#define IN_SECTION(name)
#else
#define IN_SECTION(name) __attribute__((section(".text." #name)))
#endif
#define NOPS(count) __asm__ volatile(ASM_NOPS(count))

static ALWAYS_INLINE void dead_inline(void)
{
    NOPS(13);
    NOPS(13);
    NOPS(13);
    NOPS(13);
}

/* Taking turns between two sections, each function is a range of the unit with clang. */
#define DEAD(name, section)                                                                        \
    static __attribute__((used)) IN_SECTION(section) NOINLINE void name(void)                      \
    {                                                                                              \
        NOPS(3);                                                                                   \
        dead_inline();                                                                             \
    }
#define DEAD_2(name) DEAD(name##0, even) DEAD(name##1, odd)
#define DEAD_8(name) DEAD_2(name##0) DEAD_2(name##1) DEAD_2(name##2) DEAD_2(name##3)
#define DEAD_32(name) DEAD_8(name##0) DEAD_8(name##1) DEAD_8(name##2) DEAD_8(name##3)
#define DEAD_128(name) DEAD_32(name##0) DEAD_32(name##1) DEAD_32(name##2) DEAD_32(name##3)
DEAD_128(dead_a)
DEAD_128(dead_b)

/* Most linkers move each function to address 0, so only a large one reaches far. */
#define TIMES_4(code) code code code code
static __attribute__((used)) IN_SECTION(large) NOINLINE void dead_large(void)
{
    TIMES_4(TIMES_4(TIMES_4(dead_inline(); dead_inline(); dead_inline();)))
}

static volatile int spins = 1, fails;

/* The unlikely branch is moved away, so the inlined calls need lists of ranges. */
static ALWAYS_INLINE void innermost(void)
{
    if (__builtin_expect(spins, 0))
        __asm__ volatile(ASM_NOPS(160) ASM_LOOP); /* line of innermost */
}

static ALWAYS_INLINE void middle(void)
{
    innermost(); /* line of middle */
}

static IN_SECTION(live) NOINLINE void physical(void)
{
    say_ready();
    middle(); /* line of physical */
    fails = 0;
}

IN_SECTION(entry) int main(void)
{
    physical(); /* line of main */
    return fails;
}
