#include "cli/signals.h"

#include <signal.h>
#include <stddef.h>

#include "util/clock.h"

static volatile struct {
    sig_atomic_t signal, from_terminal;
    sig_atomic_t is_waiting, is_urged;
    int64_t time_ns;
} caught;

static void do_nothing(int signal)
{
    (void)signal;
}

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (caught.is_waiting || number != SIGINT)
        caught.is_urged = true;
    if (!caught.signal) {
        caught.time_ns = clock_now_ns();
        caught.from_terminal = info->si_code == SI_KERNEL;
        caught.signal = number;
    } else if (!caught.is_waiting && clock_now_ns() - caught.time_ns > NS_PER_S) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static bool is_ignored(int signal)
{
    struct sigaction present;
    return sigaction(signal, NULL, &present) == 0 && present.sa_handler == SIG_IGN;
}

void signals_survive_write_errors(void)
{
    const struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    if (!is_ignored(SIGPIPE))
        sigaction(SIGPIPE, &action, NULL);
    if (!is_ignored(SIGXFSZ))
        sigaction(SIGXFSZ, &action, NULL);
}

void signals_catch(void)
{
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    /* A script's background job starts with SIGINT ignored, and is still ended with kill -INT. */
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (!is_ignored(SIGHUP)) /* nohup */
        sigaction(SIGHUP, &action, NULL);
}

int signals_caught(void)
{
    return caught.signal;
}

void signals_begin_wait(void)
{
    caught.is_waiting = true;
}

void signals_end_wait(void)
{
    caught.is_waiting = false;
}

bool signals_end_is_urged(void)
{
    return caught.is_urged;
}

bool signals_came_from_terminal(void)
{
    return caught.from_terminal;
}
