/* The addresses of sockets, from the tables in a process's /proc/PID/net. */
#pragma once

#include "proc/process.h"
#include "util/hash.h"
#include "util/string_pool.h"

/** Start with a zeroed one. Each table is read once, when a socket is in no earlier one. */
struct sockets {
    size_t tables_read;
    struct int_map addresses; /* by inode */
    struct string_pool strings;
};

/** Such as "TCP 10.0.0.5:41234 -> 10.0.0.9:5432", or NULL. Lasts as long as @sockets. */
const char *sockets_describe(struct sockets *sockets, struct process *process, uint64_t inode);

/** Take in @text, which is overwritten, as the table @name: "tcp", "udp6", "unix" and so on. */
void sockets_parse(struct sockets *sockets, const char *name, char *text);

void sockets_free(struct sockets *sockets);
