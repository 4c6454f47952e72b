/*
 * Usage: waiters TIMEOUT_US
 * One thread for each call that a stop can fail with EINTR alternates between work and that call.
 * A line of input prints {"call": [rounds, EINTRs], ...}. There are no signal handlers.
 */
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "target.h"

/** Under emulation the tool takes longer to stop a thread, so the work has to last longer too. */
#ifndef SLOWDOWN
#define SLOWDOWN 1
#endif

static struct timespec timeout;
static int timeout_ms, epoll, semaphores, ring, quiet_socket, full_socket, quiet_listener;
static aio_context_t aio;
static struct sockaddr_un full_listener;
static socklen_t full_listener_size = sizeof(full_listener);
static sigset_t never_sent;

/** On aarch64 the caller of syscall() can be told without a stop only if it was called directly. */
static NOINLINE long make_call(long number, const long arguments[static 6])
{
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
    KEEP_FRAME();
    return result;
}

#define SYSCALL(name, ...) make_call(SYS_##name, (const long[6]){__VA_ARGS__})

static long in_epoll_wait(void)
{
    return epoll_wait(epoll, &(struct epoll_event){0}, 1, timeout_ms);
}

static long in_epoll_pwait(void)
{
    return epoll_pwait(epoll, &(struct epoll_event){0}, 1, timeout_ms, &never_sent);
}

static long in_epoll_pwait2(void)
{
    return SYSCALL(epoll_pwait2, epoll, (long)&(struct epoll_event){0}, 1, (long)&timeout);
}

static long in_sigtimedwait(void)
{
    return sigtimedwait(&never_sent, NULL, &timeout);
}

/* This one posts for in_semop(), which has no timeout of its own. */
static long in_semtimedop(void)
{
    semctl(semaphores, 1, SETVAL, 1);
    return SYSCALL(semtimedop, semaphores, (long)&(struct sembuf){0, -1, 0}, 1, (long)&timeout);
}

static long in_semop(void)
{
    return SYSCALL(semop, semaphores, (long)&(struct sembuf){1, -1, 0}, 1);
}

static long in_io_getevents(void)
{
    return SYSCALL(io_getevents, aio, 1, 1, (long)&(struct io_event){0}, (long)&timeout);
}

static long in_io_uring_enter(void)
{
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&timeout};
    return SYSCALL(io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                   (long)&wait, sizeof(wait));
}

static long in_recv(void)
{
    return recv(quiet_socket, &(char){0}, 1, 0);
}

static long in_read(void)
{
    return read(full_socket, &(char){0}, 1);
}

static long in_send(void)
{
    return send(full_socket, "x", 1, 0);
}

static long in_accept(void)
{
    return accept(quiet_listener, NULL, NULL);
}

static int with_timeouts(int fd)
{
    struct timeval limit = {timeout.tv_sec, timeout.tv_nsec / 1000};
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) == 0);
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) == 0);
    return fd;
}

static long in_connect(void)
{
    int fd = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));
    long result = connect(fd, (struct sockaddr *)&full_listener, full_listener_size);
    int errnum = errno;
    close(fd);
    errno = errnum;
    return result;
}

#define CALL(call)                                                                                 \
    {                                                                                              \
        .name = #call, .wait = in_##call                                                           \
    }
static struct call {
    const char *name;
    long (*wait)(void);
    atomic_long rounds, interrupted;
} calls[] = {
    CALL(epoll_wait),   CALL(epoll_pwait),
    CALL(epoll_pwait2), CALL(sigtimedwait),
    CALL(semtimedop),   CALL(semop),
    CALL(io_getevents), CALL(io_uring_enter),
    CALL(recv),         CALL(read),
    CALL(send),         CALL(accept),
    CALL(connect),      {0},
};

static void *alternate(void *argument)
{
    struct call *call = argument;
    name_thread(call->name);
    for (unsigned seed = call - calls;; call->rounds++) {
        burn(rand_r(&seed) % (100000 * SLOWDOWN));
        if (call->wait() >= 0)
            continue;
        if (errno == ENOSYS || errno == EIDRM || errno == EINVAL || errno == EBADF)
            return NULL; /* not in this kernel, or we are leaving */
        call->interrupted += errno == EINTR;
    }
}

/** Listen on an abstract address that the kernel picks. */
static int listener(void)
{
    int fd = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));
    struct sockaddr any = {.sa_family = AF_UNIX};
    REQUIRE(bind(fd, &any, sizeof(sa_family_t)) == 0 && listen(fd, 0) == 0);
    return fd;
}

static void prepare(void)
{
    sigemptyset(&never_sent);
    sigaddset(&never_sent, SIGUSR1);
    epoll = epoll_create1(0);
    syscall(SYS_io_setup, 1, &aio);
    ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});

    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    quiet_socket = with_timeouts(pair[0]);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    full_socket = with_timeouts(pair[0]);
    while (send(full_socket, "x", 1, MSG_DONTWAIT) > 0)
        continue;
    quiet_listener = listener();
    REQUIRE(getsockname(listener(), (struct sockaddr *)&full_listener, &full_listener_size) == 0);
    REQUIRE((semaphores = semget(IPC_PRIVATE, 2, 0600)) >= 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long timeout_us = atol(argv[1]);
    timeout = (struct timespec){timeout_us / 1000000, timeout_us % 1000000 * 1000};
    timeout_ms = (int)((timeout_us + 999) / 1000);
    prepare();
    for (struct call *call = calls; call->name; call++)
        start_thread(alternate, call);
    say_ready();

    for (int c; (c = getchar()) != EOF;) {
        for (const struct call *call = calls; c == '\n' && call->name; call++)
            printf("%s\"%s\": [%ld, %ld]", call == calls ? "{" : ", ", call->name, call->rounds,
                   call->interrupted);
        if (c == '\n')
            say("}");
    }
    semctl(semaphores, 0, IPC_RMID);
}
