/* What sockets are connected to, from the tables in a process's /proc/PID/net. */
#pragma once

#include "proc/process.h"
#include "util/hash.h"
#include "util/string_pool.h"

enum socket_role {
    SOCKET_OTHER, /* unconnected, or one of a pair */
    SOCKET_LISTENS,
    SOCKET_ACCEPTED,
    SOCKET_CALLS,
};

/** The strings last as long as the `struct sockets`. */
struct socket_info {
    const char *address; /* "TCP 10.0.0.5:41234 -> 10.0.0.9:5432"; NULL if it is in no table */
    const char *peer;    /* the same for all connections to one peer: "TCP to 10.0.0.9:5432" */
    enum socket_role role;
    uint64_t peer_inode; /* of the other end, or of its listener until it is accepted; or 0 */
};

/** Start with a zeroed one. Each table is read once, when a socket is in no earlier one. */
struct sockets {
    size_t tables_read;
    VEC(struct socket_row) rows;
    struct int_map by_inode, by_ends, listeners; /* positions in `rows` */
    struct string_pool strings;
};

/** @process may be NULL, to ask only of what was parsed. */
struct socket_info sockets_describe(struct sockets *sockets, struct process *process,
                                    uint64_t inode);

/** Take in @text, which is overwritten, as the table @name: "tcp", "udp6", "unix" and so on. */
void sockets_parse(struct sockets *sockets, const char *name, char *text);

/** Let the tables be read once more, for a socket that is new. This may void earlier answers. */
void sockets_expire(struct sockets *sockets);

void sockets_free(struct sockets *sockets);
