/* Does nothing but switch between two contexts with swapcontext(). */
#include <ucontext.h>

#include "target.h"

static ucontext_t outside, inside;

static NOINLINE void in_coroutine(void)
{
    for (;;)
        swapcontext(&inside, &outside);
}

int main(void)
{
    static char stack[1 << 16];
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    makecontext(&inside, in_coroutine, 0);
    swapcontext(&outside, &inside);
    say_ready();
    for (;;)
        swapcontext(&outside, &inside);
}
