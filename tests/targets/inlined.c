/* Spins two inlined calls deep. Tests find the lines that they expect by the comments. */
#include "assembly.h"
#include "target.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE void innermost(void)
{
    __asm__ volatile(ASM_LOOP); /* line of innermost */
}

static ALWAYS_INLINE void middle(void)
{
    innermost(); /* line of middle */
}

static NOINLINE void physical(void)
{
    say_ready();
    middle(); /* line of physical */
}

int main(void)
{
    physical(); /* line of main */
    KEEP_FRAME();
    return 0;
}
