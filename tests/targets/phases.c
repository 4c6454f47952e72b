/*
 * Does what each line of input says, and answers when it has:
 *   thread   starts a thread that works for 300 ms in in_new_thread() and exits
 *   fork     starts a child that does so in in_child()
 *   exec     replaces the program by the one that the rest of the line names
 */
#include <string.h>
#include <sys/wait.h>

#include "target.h"

#define WORK_NS 300000000

static NOINLINE void *in_new_thread(void *unused)
{
    name_thread("latecomer");
    while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < WORK_NS)
        burn(100000);
    return unused;
}

static NOINLINE void in_child(void)
{
    while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < WORK_NS)
        burn(100000);
}

int main(void)
{
    char line[4096];
    say_ready();
    while (fgets(line, sizeof(line), stdin)) {
        char *words[8] = {strtok(line, " \n")};
        for (int i = 1; i < 7 && words[i - 1]; i++)
            words[i] = strtok(NULL, " \n");
        REQUIRE(words[0]);
        pid_t child = 0;
        if (strcmp(words[0], "thread") == 0) {
            pthread_join(start_thread(in_new_thread, NULL), NULL);
        } else if (strcmp(words[0], "exec") == 0) {
            REQUIRE(words[1] && execv(words[1], words + 1) == 0);
        } else if ((child = fork()) == 0) {
            in_child();
            _exit(0);
        } else {
            waitpid(child, NULL, 0);
        }
        printf("%d\n", child);
        fflush(stdout);
    }
}
