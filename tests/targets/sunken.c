/*
 * Usage: sunken KIB plain|blocking|handling
 * One thread computes that far down its stack. It may block every signal, or handle SIGURG. Each
 * line of input is answered with how many signals have reached it or are pending.
 */
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "target.h"

static const char *habit;
static atomic_int signals;

static void count(int signal)
{
    signals += signal != 0;
}

static NOINLINE void at_the_bottom(void)
{
    sigset_t pending;
    for (say_ready();; signals += !sigisemptyset(&pending)) {
        burn(50000000);
        sigpending(&pending);
    }
}

static NOINLINE void sink(long kib)
{
    char ballast[4096 - 16];
    memset(ballast, 1, sizeof(ballast));
    __asm__ volatile("" : : "r"(ballast) : "memory");
    if (kib > 4)
        sink(kib - 4);
    else
        at_the_bottom();
    KEEP_FRAME();
}

static NOINLINE void *at_the_top(void *kib)
{
    sigset_t all;
    sigfillset(&all);
    if (strcmp(habit, "blocking") == 0)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (strcmp(habit, "handling") == 0)
        signal(SIGURG, count);
    name_thread("sunken");
    sink(atol(kib));
    KEEP_FRAME();
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    habit = argv[2];
    name_thread("main");
    start_thread(at_the_top, argv[1]);
    for (;;) {
        await_line();
        printf("%d\n", (int)signals);
        fflush(stdout);
    }
}
