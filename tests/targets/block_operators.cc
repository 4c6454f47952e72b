/* Keeps blocks from operator new, and frees others through each operator delete. */
#include <malloc.h>
#include <new>

#include "target.h"

#ifndef __cpp_sized_deallocation
void operator delete(void *, size_t) noexcept;
void operator delete[](void *, size_t) noexcept;
void operator delete(void *, size_t, std::align_val_t) noexcept;
void operator delete[](void *, size_t, std::align_val_t) noexcept;
#endif

static constexpr size_t SIZE = 128 << 10;
static constexpr std::align_val_t ALIGNMENT{256};

static void *volatile escape;

extern "C" NOINLINE size_t keeps_new()
{
    size_t bytes = malloc_usable_size(escape = operator new(SIZE));
    return bytes + malloc_usable_size(escape = operator new[](SIZE, ALIGNMENT, std::nothrow));
}

/* Only after the last new, which would otherwise take an address over and so hide a missed free. */
extern "C" NOINLINE void frees_by_delete()
{
    void *volatile one[6], *volatile many[6];
    for (int i = 0; i < 6; i++) {
        one[i] = i < 3 ? operator new(SIZE) : operator new(SIZE, ALIGNMENT);
        many[i] = i < 3 ? operator new[](SIZE) : operator new[](SIZE, ALIGNMENT);
    }
    operator delete(one[0]);
    operator delete(one[1], SIZE);
    operator delete(one[2], std::nothrow);
    operator delete(one[3], ALIGNMENT);
    operator delete(one[4], SIZE, ALIGNMENT);
    operator delete(one[5], ALIGNMENT, std::nothrow);
    operator delete[](many[0]);
    operator delete[](many[1], SIZE);
    operator delete[](many[2], std::nothrow);
    operator delete[](many[3], ALIGNMENT);
    operator delete[](many[4], SIZE, ALIGNMENT);
    operator delete[](many[5], ALIGNMENT, std::nothrow);
}

int main()
{
    say_ready();
    for (;;) {
        await_line();
        size_t bytes = keeps_new();
        frees_by_delete();
        printf("{\"keeps_new\": %zu}", bytes);
        say("");
    }
}
