/* Rows for sockets. */
#pragma once

#include <netinet/in.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "calls/row.h"

#define BATCH 16

static void unix_pair(struct kit *kit, int type)
{
    int sides[2];
    REQUIRE(socketpair(AF_UNIX, type, 0, sides) == 0);
    kit->fd = sides[0];
    kit->other_fd = sides[1];
}

/** So that a sender has to wait for its reader, and a feeder cannot get far ahead. */
static void shrink_send_buffer(int fd, int bytes)
{
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes)) == 0);
}

static void drained_stream(struct kit *kit)
{
    unix_pair(kit, SOCK_STREAM);
    start_peer(drain, kit->other_fd);
}

static void drained_datagrams(struct kit *kit)
{
    unix_pair(kit, SOCK_DGRAM);
    shrink_send_buffer(kit->fd, 1);
    start_peer(drain, kit->other_fd);
}

static void fed_socket(struct kit *kit, int type)
{
    unix_pair(kit, type);
    shrink_send_buffer(kit->other_fd, 1);
    start_peer(trickle, kit->other_fd);
}

static void fed_stream(struct kit *kit)
{
    fed_socket(kit, SOCK_STREAM);
}

static void fed_datagrams(struct kit *kit)
{
    fed_socket(kit, SOCK_DGRAM);
}

static void drained_tcp(struct kit *kit)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, (void *)&address, &size) == 0);
    kit->fd = socket(AF_INET, SOCK_STREAM, 0);
    shrink_send_buffer(kit->fd, MEDIUM / 2);
    REQUIRE(connect(kit->fd, (void *)&address, size) == 0);
    start_peer(drain, accept(listener, NULL, NULL));
    close(listener);
    kit->other_fd = large_file();
}

static void nonblocking_pair(struct kit *kit)
{
    unix_pair(kit, SOCK_STREAM | SOCK_NONBLOCK);
}

static void silent_socket(struct kit *kit)
{
    unix_pair(kit, SOCK_STREAM);
    struct timeval timeout = {.tv_usec = 1000};
    REQUIRE(setsockopt(kit->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0);
}

static struct mmsghdr *batch(struct mmsghdr *messages)
{
    static struct iovec part = {buffer, SMALL};
    for (int i = 0; i < BATCH; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}};
    return messages;
}

static long receive_batch(int fd)
{
    struct mmsghdr messages[BATCH];
    long count = recvmmsg(fd, batch(messages), BATCH, 0, NULL);
    /* Some kernels keep the reason for a short batch as the next call's error. Fetching it here
       has one interruption count once. */
    if (count > 0 && count < BATCH)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    return count;
}

static long pass_message(struct kit *kit)
{
    return write(kit->fd, buffer, SMALL) < 0 ? -1 : read(kit->other_fd, buffer, MEDIUM);
}

ROW(write_socket, drained_stream, write(kit->fd, buffer, LARGE), LARGE);
ROW(send_tcp, drained_tcp, send(kit->fd, buffer, LARGE, 0), LARGE);
ROW(sendfile_tcp, drained_tcp, sendfile(kit->fd, kit->other_fd, &(off_t){0}, LARGE), LARGE);
ROW(recv_waitall, fed_stream, recv(kit->fd, buffer, (BATCH * SMALL), MSG_WAITALL), (BATCH * SMALL));
ROW(recvmmsg, fed_datagrams, receive_batch(kit->fd), BATCH);
ROW(sendmmsg, drained_datagrams, sendmmsg(kit->fd, batch((struct mmsghdr[BATCH]){0}), BATCH, 0),
    BATCH);
ROW(nonblocking_socket, nonblocking_pair, pass_message(kit), SMALL);
ROW(recv_timeout, silent_socket, recv(kit->fd, buffer, SMALL, 0), -EAGAIN);
