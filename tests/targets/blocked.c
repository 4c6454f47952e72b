/*
 * Usage: blocked DIRECTORY
 * One thread for each thing to wait for, named after it. Before "ready", each prints its name and
 * what a dump should say that it waits for.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "target.h"

static const char *directory;
static sem_t announced;
sem_t jobs;

#define ANNOUNCE(name, format, ...)                                                                \
    (name_thread(name), printf(name "\t" format "\n", ##__VA_ARGS__), sem_post(&announced))

static int open_pipe(unsigned long *inode_ret)
{
    int ends[2];
    struct stat file;
    REQUIRE(pipe(ends) == 0 && fstat(ends[0], &file) == 0);
    *inode_ret = file.st_ino;
    return ends[0];
}

static void *read_pipe(void *unused)
{
    unsigned long inode;
    int fd = open_pipe(&inode);
    ANNOUNCE("read", "pipe:[%lu] (fd %d)", inode, fd);
    REQUIRE(read(fd, &inode, 1) == 0);
    return unused;
}

static int port_of(int fd, struct sockaddr_in *address)
{
    socklen_t size = sizeof(*address);
    REQUIRE(getsockname(fd, (struct sockaddr *)address, &size) == 0);
    return ntohs(address->sin_port);
}

static int bind_loopback(int type, struct sockaddr_in *address)
{
    int fd = socket(AF_INET, type, 0);
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    REQUIRE(bind(fd, (struct sockaddr *)address, sizeof(*address)) == 0);
    REQUIRE(type != SOCK_STREAM || listen(fd, 1) == 0);
    return fd;
}

static void *receive_tcp(void *unused)
{
    struct sockaddr_in server, client = {0};
    int port = port_of(bind_loopback(SOCK_STREAM, &server), &server);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(fd, (struct sockaddr *)&server, sizeof(server)) == 0);
    ANNOUNCE("recvfrom", "TCP 127.0.0.1:%d -> 127.0.0.1:%d (fd %d)", port_of(fd, &client), port,
             fd);
    recv(fd, &port, 1, 0);
    return unused;
}

static void *accept_unix(void *unused)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "a socket"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 1) == 0);
    ANNOUNCE("accept", "UNIX listening on a socket (fd %d)", fd);
    accept(fd, NULL, NULL);
    return unused;
}

static void *call_unix_server(void *unused)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "server"};
    int server = socket(AF_UNIX, SOCK_STREAM, 0), fd = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(server, (struct sockaddr *)&address, sizeof(address)) == 0 &&
            listen(server, 1) == 0);
    REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
    REQUIRE(accept(server, NULL, NULL) >= 0);
    ANNOUNCE("recvmsg", "UNIX -> server (fd %d)", fd);
    struct iovec buffer = {&server, 1};
    REQUIRE(recvmsg(fd, &(struct msghdr){.msg_iov = &buffer, .msg_iovlen = 1}, 0) >= 0);
    return unused;
}

static void *poll_udp(void *unused)
{
    struct sockaddr_in address;
    struct pollfd fds[] = {{-1, POLLIN, 0}, {bind_loopback(SOCK_DGRAM, &address), POLLIN, 0}};
    ANNOUNCE("poll", "UDP 127.0.0.1:%d (fd %d)", port_of(fds[1].fd, &address), fds[1].fd);
    poll(fds, 2, -1);
    return unused;
}

static void *select_pipe(void *unused)
{
    unsigned long inode;
    int fd = open_pipe(&inode);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    ANNOUNCE("pselect6", "pipe:[%lu] (fd %d)", inode, fd);
    pselect(fd + 1, &set, NULL, NULL, NULL, NULL);
    return unused;
}

static void *epoll_listener(void *unused)
{
    struct sockaddr_in address;
    struct epoll_event event = {.events = EPOLLIN};
    int fd = bind_loopback(SOCK_STREAM, &address), epoll = epoll_create1(0);
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
    ANNOUNCE("epoll_wait", "TCP listening on 127.0.0.1:%d (fd %d)", port_of(fd, &address), fd);
    REQUIRE(epoll_wait(epoll, &event, 1, -1) >= 0);
    return unused;
}

static void *open_fifo(void *unused)
{
    REQUIRE(mkfifo("fifo", 0600) == 0);
    ANNOUNCE("openat", "fifo");
    open("fifo", O_RDONLY);
    return unused;
}

static void *lock_file(void *unused)
{
    REQUIRE(flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX) == 0);
    int fd = open("lock", O_RDWR);
    ANNOUNCE("flock", "%s/lock (fd %d), locked by process %d", directory, fd, getpid());
    flock(fd, LOCK_EX);
    return unused;
}

static void *await_child(void *unused)
{
    name_thread("offspring");
    pid_t child = fork();
    if (!child)
        _exit(pause());
    ANNOUNCE("wait4", "child %d (offspring)", child);
    waitpid(child, NULL, 0);
    return unused;
}

static void *await_job(void *unused)
{
    ANNOUNCE("futex", "jobs");
    sem_wait(&jobs);
    return unused;
}

/* The parent of a vfork is in disk sleep until the child calls exec or exits. */
static void *await_exec(void *unused)
{
    name_thread("vfork");
    sem_post(&announced);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (vfork() == 0)
        _exit(pause());
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    return unused;
}

static NOINLINE void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        await_line();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    void *(*const threads[])(void *) = {
        read_pipe,      receive_tcp, accept_unix, call_unix_server, poll_udp,  select_pipe,
        epoll_listener, open_fifo,   lock_file,   await_child,      await_job, await_exec,
    };
    REQUIRE(argc == 2 && chdir(directory = argv[1]) == 0);
    sem_init(&announced, 0, 0);
    sem_init(&jobs, 0, 0);
    for (size_t i = 0; i < sizeof(threads) / sizeof(threads[0]); i++) {
        start_thread(threads[i], NULL);
        sem_wait(&announced);
    }
    say_ready();
    descend(100);
}
