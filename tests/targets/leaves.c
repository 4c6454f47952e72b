/* Threads that wait in syscall(), a leaf. On aarch64 its return address is in a register alone. */
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "target.h"

static volatile int is_first, forever = -1, plain_wait = FUTEX_WAIT;
static int poller, word;
static struct epoll_event event;

#define POLL(timeout) syscall(SYS_epoll_pwait, poller, &event, 1, timeout, NULL, 8)
#define WAIT(kind) syscall(SYS_futex, &word, kind, 0, NULL, NULL, -1)

static NOINLINE void in_once(void)
{
    POLL(-1); /* line of once */
    KEEP_FRAME();
}

static NOINLINE void hand_over(void)
{
    in_once();
}

static NOINLINE void in_polls(void)
{
    if (is_first)
        POLL(forever);
    POLL(forever); /* line of polls */
    KEEP_FRAME();
}

static NOINLINE void in_waits(void)
{
    if (is_first)
        WAIT(plain_wait);
    WAIT(plain_wait); /* line of waits */
    KEEP_FRAME();
}

static NOINLINE void in_mixed(void)
{
    if (is_first)
        WAIT(FUTEX_WAKE);
    if (is_first)
        POLL(1000);
    POLL(-1); /* line of mixed */
    KEEP_FRAME();
}

#define THREAD(name, function)                                                                     \
    static NOINLINE void *run_##name(void *unused)                                                 \
    {                                                                                              \
        name_thread(#name);                                                                        \
        function();                                                                                \
        KEEP_FRAME();                                                                              \
        return unused;                                                                             \
    }

THREAD(once, in_once)
THREAD(tail, hand_over)
THREAD(polls, in_polls)
THREAD(waits, in_waits)
THREAD(mixed, in_mixed)

int main(void)
{
    poller = epoll_create1(0);
    start_thread(run_once, NULL);
    start_thread(run_tail, NULL);
    start_thread(run_polls, NULL);
    start_thread(run_waits, NULL);
    start_thread(run_mixed, NULL);
    say_ready();
    await_line();
    return 0;
}
