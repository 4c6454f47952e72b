// Spins in code that the linker had twice. Build it with -DFIRST and without, and link both.
#include "assembly.h"
#include "target.h"

#define SPIN() __asm__ volatile(ASM_NOPS(32) ASM_LOOP)

// The linker keeps the first copy of an inline function.
#ifdef FIRST
inline NOINLINE void shared()
{
    SPIN(); // line of kept
}
#else
inline NOINLINE void shared()
{
    SPIN(); // line of dropped
}
#endif

#ifdef FIRST
void (*volatile first_copy)() = shared;

// With --icf=all these three become one.
NOINLINE void firstborn()
{
    __asm__ volatile(ASM_NOPS(1) ASM_LOOP); // line of firstborn
}

NOINLINE void second()
{
    __asm__ volatile(ASM_NOPS(1) ASM_LOOP); // line of second
}
#else
void firstborn();
void second();

NOINLINE void last()
{
    __asm__ volatile(ASM_NOPS(1) ASM_LOOP); // line of last
}

int main(int argc, char **)
{
    void (*volatile const choices[])() = {nullptr, shared, last, second, firstborn};
    say_ready();
    choices[argc]();
    return 0;
}
#endif
