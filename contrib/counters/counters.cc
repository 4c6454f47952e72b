// SPDX-License-Identifier: MIT
// Publishing attach-prof's counters from C++, by replacing the global new and delete. The array
// and nothrow forms call these; over-aligned types have operators of their own, which go uncounted.
//
//     c++ -O2 -pthread counters.cc -Wl,--export-dynamic-symbol=attach_prof_counters
//     yes | head -1000 | attach-prof -- ./a.out >/dev/null
#include <attach-prof/counters.h>
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <new>
#include <vector>

ATTACH_PROF_DEFINE_COUNTERS;

void *operator new(std::size_t size)
{
    void *block = std::malloc(size ? size : 1);
    if (!block)
        throw std::bad_alloc();
    // Not every delete is told the size, so both sides ask the allocator.
    attach_prof_counters.allocated_bytes += malloc_usable_size(block);
    attach_prof_counters.allocations++;
    return block;
}

void operator delete(void *block) noexcept
{
    attach_prof_counters.freed_bytes += malloc_usable_size(block);
    std::free(block);
}

void operator delete(void *block, std::size_t) noexcept
{
    operator delete(block);
}

// Keeps the compiler from leaving out allocations that nothing uses.
static char *volatile last_block;

int main()
{
    std::puts("ready: each line of input allocates 1,000 blocks of 1,000 bytes");
    std::fflush(stdout);
    for (char line[80]; std::fgets(line, sizeof(line), stdin);) {
        for (int i = 0; i < 1000; i++) {
            std::vector<char> block(1000);
            last_block = block.data();
        }
        std::puts("done");
        std::fflush(stdout);
    }
}
