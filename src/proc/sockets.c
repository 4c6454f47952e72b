#include "proc/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>

#include "proc/unix_peer.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_TABLE_BYTES (32 * MIB) /* about 200,000 sockets */
#define MAX_AGED_ROWS 50000
#define UNIX_LISTENING 0x10000

static const char *const tables[] = {"unix", "tcp", "tcp6", "udp", "udp6"};
#define TABLES_WITH_PEERS 3

struct socket_row {
    const char *protocol;
    const char *local, *remote; /* each NULL if there is none; a path for UNIX */
    uint64_t inode;             /* 0 until it is accepted */
    bool listens;
};

/** Cut the next word off *@line. */
static char *take_word(char **line)
{
    char *word = *line + strspn(*line, " ");
    *line = word + strcspn(word, " ");
    if (**line)
        *(*line)++ = '\0';
    return word;
}

/** @word has the address as 32-bit words in host order, then a colon and the port. */
static char *format_endpoint(const char *word)
{
    uint32_t address[4] = {0};
    size_t digits = strcspn(word, ":");
    if ((digits != 8 && digits != 32) || !word[digits])
        return NULL;
    for (size_t i = 0; i < digits / 8; i++) {
        char part[9] = "";
        memcpy(part, word + 8 * i, 8);
        address[i] = strtoul(part, NULL, 16);
    }
    char host[INET6_ADDRSTRLEN];
    inet_ntop(digits == 8 ? AF_INET : AF_INET6, address, host, sizeof(host));
    return mem_printf(digits == 8 ? "%s:%lu" : "[%s]:%lu", host,
                      strtoul(word + digits + 1, NULL, 16));
}

static uint64_t port_of(const char *endpoint)
{
    return strtoul(strrchr(endpoint, ':') + 1, NULL, 10);
}

/** One end of a connection may see the IPv4 addresses of both as IPv6. */
static uint64_t hash_endpoint(uint64_t seed, const char *endpoint)
{
    static const char mapped[] = "[::ffff:";
    size_t length = strrchr(endpoint, ':') - endpoint;
    if (text_starts_with(endpoint, mapped)) {
        endpoint += strlen(mapped);
        length -= sizeof(mapped);
    }
    return hash_mix(hash_bytes(seed, endpoint, length), port_of(endpoint));
}

static uint64_t hash_ends(const char *local, const char *remote)
{
    return hash_endpoint(hash_endpoint(0, local), remote);
}

static void parse_internet(struct sockets *sockets, bool is_tcp, char *line)
{
    enum {
        LOCAL = 1,
        REMOTE,
        STATE,
        INODE = 9
    };
    const char *field[INODE + 1];
    for (size_t i = 0; i < ARRAY_SIZE(field); i++)
        field[i] = take_word(&line);
    unsigned long state = strtoul(field[STATE], NULL, 16);
    if (state == TCP_TIME_WAIT)
        return;
    AUTO_FREE char *local = format_endpoint(field[LOCAL]);
    AUTO_FREE char *remote = format_endpoint(field[REMOTE]);
    if (!local || !remote)
        return;

    struct socket_row row = {is_tcp ? "TCP" : "UDP", string_pool_add(&sockets->strings, local),
                             port_of(remote) ? string_pool_add(&sockets->strings, remote) : NULL,
                             strtoull(field[INODE], NULL, 10), state == TCP_LISTEN};
    if (row.listens)
        int_map_put(&sockets->listeners, hash_endpoint(0, local), sockets->rows.count);
    else if (is_tcp)
        int_map_put(&sockets->by_ends, hash_ends(local, remote), sockets->rows.count);
    int_map_put(&sockets->by_inode, row.inode, sockets->rows.count);
    VEC_PUSH(&sockets->rows, row);
}

static void parse_unix(struct sockets *sockets, char *line)
{
    enum {
        FLAGS = 3,
        INODE = 6
    };
    const char *field[INODE + 1];
    for (size_t i = 0; i < ARRAY_SIZE(field); i++)
        field[i] = take_word(&line);
    struct socket_row row = {"UNIX", *line ? string_pool_add(&sockets->strings, line) : NULL, NULL,
                             strtoull(field[INODE], NULL, 10),
                             strtoul(field[FLAGS], NULL, 16) & UNIX_LISTENING};
    int_map_put(&sockets->by_inode, row.inode, sockets->rows.count);
    VEC_PUSH(&sockets->rows, row);
}

void sockets_parse(struct sockets *sockets, const char *name, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        if (strcmp(name, "unix") == 0)
            parse_unix(sockets, line);
        else
            parse_internet(sockets, text_starts_with(name, "tcp"), line);
    }
}

static bool read_next_table(struct sockets *sockets, struct process *process, size_t end)
{
    if (!process || sockets->tables_read >= end)
        return false;
    const char *name = tables[sockets->tables_read++];
    AUTO_FREE char *path = mem_printf("net/%s", name);
    AUTO_CLOSE int fd = process_open_entry(process, path, O_RDONLY);
    AUTO_FREE char *text = fd < 0 ? NULL : file_read_all(fd, MAX_TABLE_BYTES, NULL);
    if (text)
        sockets_parse(sockets, name, text);
    return true;
}

/** Zeroed if there is none. */
static struct socket_row find_row(const struct sockets *sockets, const struct int_map *map,
                                  uint64_t key)
{
    uint64_t position;
    return key && int_map_get(map, key, &position) ? sockets->rows.items[position]
                                                   : (struct socket_row){0};
}

static struct socket_row find_listener(const struct sockets *sockets, const char *endpoint)
{
    const char *port = strrchr(endpoint, ':');
    AUTO_FREE char *any = mem_printf("0.0.0.0%s", port), *any6 = mem_printf("[::]%s", port);
    const char *const addresses[] = {endpoint, any, any6};
    struct socket_row row = {0};
    for (size_t i = 0; i < ARRAY_SIZE(addresses) && !row.protocol; i++)
        row = find_row(sockets, &sockets->listeners, hash_endpoint(0, addresses[i]));
    return row;
}

static const char *keep(struct sockets *sockets, char *text)
{
    const char *copy = string_pool_add(&sockets->strings, text);
    free(text);
    return copy;
}

/** A client's socket has no address of its own, but the server's end has. */
static struct socket_info describe_unix(struct sockets *sockets, struct process *process,
                                        const struct socket_row *row)
{
    struct socket_info info = {.peer_inode = process ? unix_peer_find(process, row->inode) : 0};
    const char *server = find_row(sockets, &sockets->by_inode, info.peer_inode).local;
    if (row->local) {
        info.role = info.peer_inode ? SOCKET_ACCEPTED : SOCKET_OTHER;
        info.address = keep(sockets, mem_printf("UNIX %s", row->local));
    } else if (server) {
        info.role = SOCKET_CALLS;
        info.address = keep(sockets, mem_printf("UNIX -> %s", server));
    } else {
        info.address =
            keep(sockets, mem_printf("UNIX socket:[%llu]", (unsigned long long)row->inode));
    }
    info.peer = info.address;
    return info;
}

static struct socket_info describe_connection(struct sockets *sockets, const struct socket_row *row)
{
    struct socket_info info = {
        keep(sockets, mem_printf("%s %s -> %s", row->protocol, row->local, row->remote)),
        keep(sockets, mem_printf("%s to %s", row->protocol, row->remote)), SOCKET_CALLS, 0};
    if (strcmp(row->protocol, "TCP") != 0)
        return info;
    struct socket_row other =
        find_row(sockets, &sockets->by_ends, hash_ends(row->remote, row->local));
    if (other.protocol)
        info.peer_inode = other.inode ?: find_listener(sockets, row->remote).inode;
    if (find_listener(sockets, row->local).protocol) {
        int host_length = (int)(strrchr(row->remote, ':') - row->remote);
        info.role = SOCKET_ACCEPTED;
        info.peer =
            keep(sockets, mem_printf("TCP from %.*s on %s", host_length, row->remote, row->local));
    }
    return info;
}

struct socket_info sockets_describe(struct sockets *sockets, struct process *process,
                                    uint64_t inode)
{
    struct socket_row row;
    while (!(row = find_row(sockets, &sockets->by_inode, inode)).protocol) {
        if (!read_next_table(sockets, process, ARRAY_SIZE(tables)))
            return (struct socket_info){0};
        while (sockets->tables_read > 1 && read_next_table(sockets, process, TABLES_WITH_PEERS))
            continue;
    }
    if (row.remote)
        return describe_connection(sockets, &row);
    if (!row.listens && strcmp(row.protocol, "UNIX") == 0)
        return describe_unix(sockets, process, &row);
    const char *address =
        keep(sockets, mem_printf("%s %s%s", row.protocol, row.listens ? "listening on " : "",
                                 row.local ?: "?"));
    return (struct socket_info){address, address, row.listens ? SOCKET_LISTENS : SOCKET_OTHER, 0};
}

void sockets_expire(struct sockets *sockets)
{
    if (sockets->rows.count > MAX_AGED_ROWS)
        sockets_free(sockets);
    sockets->tables_read = 0;
}

void sockets_free(struct sockets *sockets)
{
    VEC_FREE(&sockets->rows);
    int_map_free(&sockets->by_inode);
    int_map_free(&sockets->by_ends);
    int_map_free(&sockets->listeners);
    string_pool_free(&sockets->strings);
    *sockets = (struct sockets){0};
}
