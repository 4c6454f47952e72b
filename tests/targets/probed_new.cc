// After a line of input: keeps one block from new, deletes others in each way that C++ has, and
// leaves operator new by an exception and by longjmp. Says how many of those two worked.
#include <csetjmp>
#include <new>

#include "target.h"

namespace
{
struct plain {
    char bytes[65536];
};

struct alignas(256) aligned {
    char bytes[65536];
};

void *volatile escape;
volatile size_t too_much = SIZE_MAX / 4;
std::jmp_buf way_out;

template <typename type> type *kept(type *block)
{
    escape = block;
    return block;
}
} // namespace

extern "C" NOINLINE void by_new()
{
    kept(new plain);
}

extern "C" NOINLINE void before_delete()
{
    delete kept(new plain);
    delete[] kept(new plain[2]);
    delete kept(new aligned);
    delete[] kept(new (std::nothrow) aligned[2]);
    operator delete(kept(operator new(sizeof(plain))));
    KEEP_FRAME();
}

int main()
{
    say_ready();
    await_line();
    volatile int escapes = 0;
    try {
        kept(new char[too_much]);
    } catch (const std::bad_alloc &) {
        escapes = escapes + 1;
    }
    std::set_new_handler([] { std::longjmp(way_out, 1); });
    if (setjmp(way_out))
        escapes = escapes + 1;
    else
        kept(new char[too_much]);
    by_new();
    before_delete();
    say(escapes == 2 ? "2" : "0");
    await_line();
}
