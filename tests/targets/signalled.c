/*
 * Two busy threads get a stream of numbered real-time signals from a child.
 * A line of input ends the stream, and prints how many were sent, came, and came twice.
 */
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

#define MAX_SIGNALS (1 << 28)
#define MAX_IN_FLIGHT 256

static struct shared {
    atomic_int sent, received, repeated, stop;
} * shared;
static atomic_uchar *seen;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    int number = info->si_value.sival_int, bit = 1 << number % 8;
    if (info->si_code != SI_QUEUE || atomic_fetch_or(&seen[number / 8], bit) & bit)
        shared->repeated++;
    else
        shared->received++;
}

static void send_signals(pid_t to)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_TIMERSLACK, 1);
    while (!shared->stop && shared->sent < MAX_SIGNALS) {
        if (shared->sent - shared->received < MAX_IN_FLIGHT &&
            sigqueue(to, SIGRTMIN, (union sigval){.sival_int = shared->sent}) == 0)
            shared->sent++;
        if (shared->sent % 8 == 0 || shared->sent - shared->received >= MAX_IN_FLIGHT)
            usleep(100);
    }
    _exit(0);
}

static atomic_int leaving;

static void *busy(void *unused)
{
    while (!leaving)
        burn(10000);
    return unused;
}

int main(void)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED && (seen = calloc(MAX_SIGNALS / 8, 1)));
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    pthread_t threads[] = {start_thread(busy, NULL), start_thread(busy, NULL)};
    sigset_t stream;
    sigemptyset(&stream);
    sigaddset(&stream, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &stream, NULL);

    pid_t self = getpid(), sender = fork();
    if (sender == 0)
        send_signals(self);
    say_ready();
    await_line();

    shared->stop = 1;
    waitpid(sender, NULL, 0);
    leaving = 1;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    pthread_sigmask(SIG_UNBLOCK, &stream, NULL); /* delivers what is still queued */
    printf("{\"sent\": %d, \"received\": %d, \"repeated\": %d}\n", shared->sent, shared->received,
           shared->repeated);
}
