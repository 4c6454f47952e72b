/* Leaks from one function, in a std::thread that was given a lambda, and exits. */
#include <thread>

#include "target.h"

static char *volatile escape;

extern "C" NOINLINE void leak()
{
    for (int i = 0; i < 100; i++)
        escape = new char[100000];
}

int main()
{
    std::thread([] { leak(); }).join();
}
