#include "proc/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "util/file.h"
#include "util/text.h"

#define MAX_TABLE_BYTES (32 * MIB) /* about 200,000 sockets */
#define UNIX_LISTENING 0x10000
#define UNIX_PREFIX "UNIX "
#define UNIX_UNNAMED UNIX_PREFIX "socket:["

static const char *const tables[] = {"unix", "tcp", "tcp6", "udp", "udp6"};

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

static char *parse_internet(bool is_tcp, char *line, uint64_t *inode_ret)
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
    *inode_ret = strtoull(field[INODE], NULL, 10);
    AUTO_FREE char *local = format_endpoint(field[LOCAL]);
    AUTO_FREE char *remote = format_endpoint(field[REMOTE]);
    if (!local || !remote)
        return NULL;

    const char *protocol = is_tcp ? "TCP" : "UDP";
    if (strtoul(field[STATE], NULL, 16) == TCP_LISTEN)
        return mem_printf("%s listening on %s", protocol, local);
    if (text_ends_with(remote, ":0"))
        return mem_printf("%s %s", protocol, local);
    return mem_printf("%s %s -> %s", protocol, local, remote);
}

static char *parse_unix(char *line, uint64_t *inode_ret)
{
    enum {
        FLAGS = 3,
        INODE = 6
    };
    const char *field[INODE + 1];
    for (size_t i = 0; i < ARRAY_SIZE(field); i++)
        field[i] = take_word(&line);
    *inode_ret = strtoull(field[INODE], NULL, 10);
    if (!*line)
        return mem_printf(UNIX_UNNAMED "%s]", field[INODE]);
    bool listens = strtoul(field[FLAGS], NULL, 16) & UNIX_LISTENING;
    return mem_printf(UNIX_PREFIX "%s%s", listens ? "listening on " : "", line);
}

void sockets_parse(struct sockets *sockets, const char *name, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        uint64_t inode;
        AUTO_FREE char *address = strcmp(name, "unix") == 0
                                      ? parse_unix(line, &inode)
                                      : parse_internet(text_starts_with(name, "tcp"), line, &inode);
        if (address && inode)
            int_map_put(&sockets->addresses, inode,
                        (uintptr_t)string_pool_add(&sockets->strings, address));
    }
}

/** The other end of a UNIX socket, or 0. The kernel tells only for our own network namespace. */
static uint32_t find_unix_peer(uint32_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof(request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {~0U, ~0U}},
    };
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer;
    } reply;
    AUTO_CLOSE int fd =
        file_checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    bool has_peer = fd >= 0 && send(fd, &request, sizeof(request), 0) > 0 &&
                    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    reply.attribute.nla_type == UNIX_DIAG_PEER;
    return has_peer ? reply.peer : 0;
}

/** A client's socket has no address of its own, but the server's end has. */
static const char *describe_unnamed(struct sockets *sockets, uint64_t inode, const char *own)
{
    const char *peer = int_map_pointer(&sockets->addresses, find_unix_peer(inode));
    if (!peer || text_starts_with(peer, UNIX_UNNAMED))
        return own;
    AUTO_FREE char *text = mem_printf(UNIX_PREFIX "-> %s", peer + strlen(UNIX_PREFIX));
    return string_pool_add(&sockets->strings, text);
}

const char *sockets_describe(struct sockets *sockets, struct process *process, uint64_t inode)
{
    while (!int_map_pointer(&sockets->addresses, inode) &&
           sockets->tables_read < ARRAY_SIZE(tables)) {
        const char *name = tables[sockets->tables_read++];
        AUTO_FREE char *path = mem_printf("net/%s", name);
        AUTO_CLOSE int fd = process_open_entry(process, path, O_RDONLY);
        AUTO_FREE char *text = fd < 0 ? NULL : file_read_all(fd, MAX_TABLE_BYTES, NULL);
        if (text)
            sockets_parse(sockets, name, text);
    }
    const char *address = int_map_pointer(&sockets->addresses, inode);
    bool is_unnamed = address && text_starts_with(address, UNIX_UNNAMED);
    return is_unnamed ? describe_unnamed(sockets, inode, address) : address;
}

void sockets_free(struct sockets *sockets)
{
    int_map_free(&sockets->addresses);
    string_pool_free(&sockets->strings);
}
