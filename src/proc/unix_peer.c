#include "proc/unix_peer.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "util/file.h"

static bool are_one_file(int left, int right)
{
    struct stat a, b;
    return fstat(left, &a) == 0 && fstat(right, &b) == 0 && a.st_ino == b.st_ino;
}

/** A socket answers for the namespace that it was made in. Enter only if we can come back. */
static int open_diagnostics(struct process *process)
{
    AUTO_CLOSE int ours = file_open(AT_FDCWD, "/proc/thread-self/ns/net", O_RDONLY);
    AUTO_CLOSE int theirs = process_open_entry(process, "ns/net", O_RDONLY);
    bool has_moved = !are_one_file(ours, theirs) && setns(ours, CLONE_NEWNET) == 0 &&
                     setns(theirs, CLONE_NEWNET) == 0;
    int fd = file_checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    if (has_moved)
        setns(ours, CLONE_NEWNET);
    return fd;
}

uint32_t unix_peer_find(struct process *process, uint32_t inode)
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
    AUTO_CLOSE int fd = open_diagnostics(process);
    bool has_peer = fd >= 0 && send(fd, &request, sizeof(request), 0) > 0 &&
                    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    reply.attribute.nla_type == UNIX_DIAG_PEER;
    return has_peer ? reply.peer : 0;
}
