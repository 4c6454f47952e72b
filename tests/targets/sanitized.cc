/* Allocates in two threads, and waits for the end of input. With an argument it leaks a block. */
#include <malloc.h>

#include "target.h"

static void *volatile escape;

#ifdef OWN_OPTIONS
extern "C" const char *__asan_default_options()
{
    return "detect_stack_use_after_return=0";
}
#endif

static void *work(void *unused)
{
    void *volatile block = calloc(1, 100);
    free(block = realloc(block, 100000));
    free(block = aligned_alloc(64, 640));
    int *volatile numbers = new int[4];
    delete[] numbers;
    return unused;
}

static NOINLINE void *loses_a_block(void *unused)
{
    escape = malloc(1234);
    escape = nullptr;
    return unused;
}

int main(int argc, char **)
{
    pthread_t thread = start_thread(work, nullptr);
    work(nullptr);
    pthread_join(thread, nullptr);
    if (argc > 1)
        pthread_join(start_thread(loses_a_block, nullptr), nullptr);
    say_ready();
    while (getchar() != EOF)
        continue;
    return 0;
}
