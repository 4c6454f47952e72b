#include "inspect/descriptors.h"

#include "inspect/parties.h"
#include "inspect/subjects.h"
#include "util/text.h"

#define MAX_PARTIES_SHOWN 3

static void read_socket(struct inspection *inspection, uint64_t inode,
                        struct descriptor *descriptor)
{
    static const enum descriptor_rank ranks[] = {[SOCKET_OTHER] = RANK_PIPE,
                                                 [SOCKET_LISTENS] = RANK_LISTENS,
                                                 [SOCKET_ACCEPTED] = RANK_ACCEPTED,
                                                 [SOCKET_CALLS] = RANK_CALLS};
    struct socket_info socket = sockets_describe(&inspection->subject.cache->sockets,
                                                 inspection_process(inspection), inode);
    descriptor->rank = ranks[socket.role];
    descriptor->name = socket.address ?: descriptor->name;
    descriptor->peer = socket.peer;
    descriptor->peer_inode = socket.peer_inode;
}

struct descriptor descriptor_read(struct inspection *inspection, int fd)
{
    AUTO_FREE char *raw = parties_read_link(inspection, fd);
    const char *link = string_pool_add(&inspection->links, raw);
    struct descriptor descriptor = {fd, RANK_INTERNAL, .name = link};
    if (!link)
        return descriptor;
    if (text_starts_with(link, "socket:[")) {
        read_socket(inspection, strtoull(link + strlen("socket:["), NULL, 10), &descriptor);
    } else if (text_starts_with(link, "anon_inode:")) {
        descriptor.name += strlen("anon_inode:");
    } else {
        descriptor.is_pipe =
            open_file_is_pipe((struct open_file){inspection_process(inspection)->live_tid, fd});
        descriptor.rank = descriptor.is_pipe ? RANK_PIPE : RANK_FILE;
    }
    descriptor.peer = descriptor.peer ?: descriptor.name;
    return descriptor;
}

struct finding descriptor_link(const struct inspection *inspection,
                               const struct descriptor *descriptor)
{
    if (inspection->context->is_for_totals && descriptor->peer)
        return (struct finding){FINDING_DESCRIPTOR, .subject = descriptor->peer, .values = {-1}};
    return (struct finding){FINDING_DESCRIPTOR, .subject = descriptor->name,
                            .values = {descriptor->fd}};
}

static void append_parties(const struct inspection *inspection, const struct parties *parties,
                           enum finding_kind relation, link_list *links)
{
    size_t shown = MIN(parties->pids.count, MAX_PARTIES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        struct finding *link =
            VEC_PUSH(links, subject_of_process(inspection, relation, parties->pids.items[i]));
        link->values[1] = link->pid == inspection_process(inspection)->pid;
        link->values[0] = i + 1 == shown ? (int64_t)(parties->pids.count - shown) : 0;
    }
}

static bool includes_own(const struct inspection *inspection, const pid_list *pids)
{
    return pids->count && pids->items[pids->count - 1] == inspection_process(inspection)->pid;
}

/** Where a process is itself a party, its forked copies are so only by having all its descriptors.
 */
static void drop_copies(const struct inspection *inspection, pid_list *pids)
{
    if (!includes_own(inspection, pids))
        return;
    size_t kept = 0;
    VEC_FOREACH (pid, pids) {
        struct proc_stat stat;
        if (!process_read_stat_of(*pid, &stat) ||
            stat.parent != inspection_process(inspection)->pid ||
            !(stat.flags & PROC_FLAG_FORKED_NO_EXEC))
            pids->items[kept++] = *pid;
    }
    pids->count = kept;
}

void descriptor_append(struct inspection *inspection, const struct descriptor *descriptor,
                       enum call_kind use, link_list *links)
{
    VEC_PUSH(links, descriptor_link(inspection, descriptor));
    if (!inspection->context->is_thorough)
        return;
    AUTO_PARTIES struct parties parties = {0};
    enum finding_kind relation = FINDING_CONNECTED_TO;
    if (descriptor->peer_inode) {
        parties = parties_of_socket(inspection, descriptor->peer_inode);
    } else if (descriptor->is_pipe && (use == CALL_READ || use == CALL_WRITE)) {
        relation = use == CALL_READ ? FINDING_WRITTEN_BY : FINDING_READ_BY;
        parties = parties_of_pipe(inspection, descriptor->fd,
                                  use == CALL_READ ? OPEN_FOR_WRITING : OPEN_FOR_READING);
    }
    /* Any of them could make room for a writer. That a process talks to itself is no news. */
    if (use != CALL_WRITE)
        drop_copies(inspection, &parties.pids);
    parties.pids.count -= includes_own(inspection, &parties.pids);
    append_parties(inspection, &parties, relation, links);
}

void descriptor_describe_wait(struct inspection *inspection, const struct syscall_state *call,
                              struct profile_wait *wait)
{
    enum call_kind use = call_kind_of(call);
    struct descriptor descriptor = descriptor_read(inspection, (int)call->arguments[0]);
    AUTO_VEC link_list links = {0};
    descriptor_append(inspection, &descriptor, use, &links);
    if (use == CALL_FILE_LOCK) {
        AUTO_PARTIES struct parties holders = parties_of_file_lock(inspection, call);
        if (!holders.pids.count && !inspection->context->is_for_totals)
            parties_add_listed_holder(inspection, descriptor.fd, &holders);
        drop_copies(inspection, &holders.pids);
        append_parties(inspection, &holders, FINDING_LOCKED_BY, &links);
        if (holders.pids.count && holders.pids.items[0] != inspection_process(inspection)->pid)
            wait->owner_tid = holders.pids.items[0];
    }
    wait->object = finding_pool_add_chain(inspection_pool(inspection), links.items, links.count);
    if (use == CALL_READ && descriptor.rank == RANK_CALLS)
        wait->cause = MAX(wait->cause, WAIT_FOR_PEER);
}
