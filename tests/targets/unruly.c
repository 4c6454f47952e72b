/*
 * Usage: unruly HABIT
 * One thread works steadily and answers each line of input with its count of rounds, while another
 * does what makes a tracer hang or lose track:
 *   vfork         vforks all the time, and now and then the child is slow
 *   stuck         sits in a vfork whose child never leaves
 *   churn         starts thousands of threads a second
 *   headless      is the main thread, and exits
 *   exec          replaces the program, again and again, from each thread in turn
 */
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include "target.h"

static atomic_long rounds;
static long generation;

static NOINLINE void *steady(void *unused)
{
    name_thread("steady");
    for (;; rounds++) {
        burn(200000);
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0)
            continue;
        char line;
        if (read(STDIN_FILENO, &line, 1) != 1)
            _exit(0);
        dprintf(STDOUT_FILENO, "%ld\n", rounds + generation * 1000000);
    }
    return unused;
}

static NOINLINE void vfork_for(long microseconds)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        usleep(microseconds); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
    REQUIRE(waitpid(child, NULL, 0) == child);
}

static void *brief(void *unused)
{
    burn(50000);
    return unused;
}

static void *replace_program(void *program)
{
    char next[24];
    snprintf(next, sizeof(next), "%ld", generation + 1);
    burn(1000000 + generation % 7 * 1000000);
    execl("/proc/self/exe", program, "exec", next, NULL);
    REQUIRE(!"exec");
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    const char *habit = argv[1];
    generation = argc > 2 ? atol(argv[2]) : 0;
    start_thread(steady, NULL);
    if (!generation)
        say_ready();

    if (strcmp(habit, "headless") == 0)
        pthread_exit(NULL);
    if (strcmp(habit, "exec") == 0 && generation % 2)
        replace_program(argv[0]);
    if (strcmp(habit, "exec") == 0)
        pthread_join(start_thread(replace_program, argv[0]), NULL);
    for (unsigned round = 1;; round++) {
        if (strcmp(habit, "churn") == 0)
            pthread_join(start_thread(brief, NULL), NULL);
        else if (strcmp(habit, "stuck") == 0)
            vfork_for(1000000000);
        else
            vfork_for(round % 64 ? 0 : 250000);
    }
}
