/* Polls its input until a line comes, and then nothing for 5 ms at a time, in the same call. */
#include <poll.h>
#include <sys/syscall.h>

#include "target.h"

static struct pollfd input = {STDIN_FILENO, POLLIN, 0};
static struct timespec timeout = {1000, 0};

int main(void)
{
    say_ready();
    for (;;) {
        if (syscall(SYS_ppoll, &input, 1, &timeout, NULL, 0) > 0) {
            input.fd = -1;
            syscall(SYS_write, STDOUT_FILENO, "brisk\n", 6); /* say() would mark the stack */
        }
        timeout = (struct timespec){0, 5000000};
    }
}
