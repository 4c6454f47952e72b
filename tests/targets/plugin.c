/*
 * A library whose functions are named by -DNAME=x. Builds with names of equal length have the same
 * layout, so nothing but their contents tells them apart.
 */
#include "target.h"

#ifndef NAME
#define NAME plugin
#endif
#define JOIN(a, b) a##b
#define NAMED(name, suffix) JOIN(name, suffix)

static NOINLINE void NAMED(NAME, _private)(uint64_t rounds)
{
    burn(rounds);
}

NOINLINE void NAMED(NAME, _public)(uint64_t rounds)
{
    NAMED(NAME, _private)(rounds);
    KEEP_FRAME();
}

void (*const plugin_work)(uint64_t) = NAMED(NAME, _public);

#ifdef CONSTRUCTOR
__attribute__((constructor)) static void never_finish_loading(void)
{
    say_ready();
    plugin_work(UINT64_MAX);
}
#endif
