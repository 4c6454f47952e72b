// A backend that uses every form of new and delete, and keeps its own tally.
#include <cstdlib>
#include <malloc.h>
#include <new>

extern "C" {
#include "alloc_backend.h"
}

namespace
{

thread_local figures tally;

struct alignas(256) Aligned {
    char bytes[512];
};

template <typename T> T *counted(T *block)
{
    size_t size = malloc_usable_size(block);
    tally = {tally.bytes + size, tally.freed_bytes + size, tally.count + 1};
    return block;
}

// Throwing allocates, so this runs in the thread that loads the backend.
__attribute__((constructor)) void check_failure()
{
    volatile size_t too_much = SIZE_MAX / 4;
    if (operator new(too_much, std::nothrow))
        abort();
    try {
        operator delete(counted(operator new(too_much)));
        abort();
    } catch (const std::bad_alloc &) {
    }
}

} // namespace

figures backend_work(uint64_t amount)
{
    for (uint64_t i = 0; i < amount; i++) {
        delete counted(new long);
        delete[] counted(new char[1 + i % 5000]);
        delete counted(new (std::nothrow) long);
        Aligned *aligned = counted(new Aligned);
        if (reinterpret_cast<uintptr_t>(aligned) % alignof(Aligned))
            abort();
        delete aligned;
        delete[] counted(new (std::nothrow) Aligned[3]);
    }
    return tally;
}
