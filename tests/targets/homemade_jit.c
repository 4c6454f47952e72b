/* Spins in code that it has generated, and is no runtime that anyone knows. */
#include <string.h>
#include <sys/mman.h>

#include "target.h"

int main(void)
{
    static const unsigned char jump_to_itself[] = {0xeb, 0xfe};
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, jump_to_itself, sizeof(jump_to_itself));
    REQUIRE(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    say_ready();
    ((void (*)(void))code)();
}
