#include "inspect/polls.h"

#include <poll.h>

#include "inspect/descriptors.h"
#include "inspect/parties.h"
#include "proc/fdinfo.h"

#define MAX_SHOWN 3
#define MAX_POLLED 65536
#define MAX_READ_BRIEFLY 1024

/** Each returns whether that is all of them. */
static bool list_poll(struct inspection *inspection, const struct syscall_state *call,
                      polled_fd_list *fds)
{
    uint32_t count = call->arguments[1];
    AUTO_FREE struct pollfd *entries = mem_alloc(MIN(count, MAX_POLLED) + 1, sizeof(*entries));
    size_t size = process_read_some(inspection_process(inspection), call->arguments[0], entries,
                                    MIN(count, MAX_POLLED) * sizeof(*entries));
    for (size_t i = 0; i < size / sizeof(*entries); i++) {
        if (entries[i].fd >= 0)
            VEC_PUSH(fds, (struct polled_fd){entries[i].fd, entries[i].events & POLLOUT});
    }
    return count <= MAX_POLLED;
}

static bool list_select(struct inspection *inspection, const struct syscall_state *call,
                        polled_fd_list *fds)
{
    uint32_t count = MIN((uint32_t)call->arguments[0], MAX_POLLED);
    unsigned char sets[3][MAX_POLLED / 8] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        process_read_some(inspection_process(inspection), call->arguments[1 + i], sets[i],
                          (count + 7) / 8);
    for (uint32_t fd = 0; fd < count; fd++) {
        if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
            VEC_PUSH(fds, (struct polled_fd){(int)fd, sets[1][fd / 8] >> fd % 8 & 1});
    }
    return (uint32_t)call->arguments[0] <= MAX_POLLED;
}

static bool list_epoll(struct inspection *inspection, const struct syscall_state *call,
                       polled_fd_list *fds)
{
    AUTO_FREE char *info = parties_read_info(inspection, (int)call->arguments[0]);
    fdinfo_list_epoll(info, fds);
    bool is_whole = fds->count <= MAX_POLLED;
    fds->count = MIN(fds->count, MAX_POLLED);
    return is_whole;
}

struct candidate {
    struct descriptor descriptor;
    bool wants_to_write;
};

typedef VEC(struct candidate) candidate_list;

/** Nobody waits to write unless there is no room, or no connection yet. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->wants_to_write, a->wants_to_write)
               ?: COMPARE(a->descriptor.rank, b->descriptor.rank)
                      ?: COMPARE(a->descriptor.fd, b->descriptor.fd);
}

static const struct finding *finish(struct inspection *inspection, link_list *links,
                                    size_t unlisted, bool is_whole)
{
    links->items[0] =
        (struct finding){FINDING_DESCRIPTORS, .values = {(int64_t)unlisted, !is_whole}};
    return finding_pool_add_chain(inspection_pool(inspection), links->items, links->count);
}

static bool is_telling(const struct candidate *candidate)
{
    return candidate->wants_to_write || candidate->descriptor.rank == RANK_CALLS;
}

/** One for each peer, so that a hundred connections to one do not hide the next. */
static const struct finding *describe_best(struct inspection *inspection,
                                           const candidate_list *candidates, size_t count,
                                           bool is_whole)
{
    bool is_for_totals = inspection->context->is_for_totals;
    AUTO_VEC link_list links = {0};
    AUTO(string_pool_free) struct string_pool peers = {0};
    VEC_PUSH(&links, (struct finding){0});
    size_t shown = 0;
    VEC_FOREACH (candidate, candidates) {
        if (shown && is_telling(candidates->items) && !is_telling(candidate) && count > MAX_SHOWN)
            break;
        size_t known = peers.strings.count;
        string_pool_add(&peers, candidate->descriptor.peer ?: "");
        if (peers.strings.count == known && count > MAX_SHOWN)
            continue;
        if (shown)
            VEC_PUSH(&links, descriptor_link(inspection, &candidate->descriptor));
        else
            descriptor_append(inspection, &candidate->descriptor,
                              candidate->wants_to_write ? CALL_WRITE : CALL_READ, &links);
        if (++shown == (is_for_totals ? 1 : MAX_SHOWN))
            break;
    }
    /* In totals, the number of the others would split a row each time that it changed. */
    return is_for_totals ? finish(inspection, &links, 0, true)
                         : finish(inspection, &links, count - shown, is_whole);
}

static const struct finding *describe_all(struct inspection *inspection,
                                          const candidate_list *candidates, bool is_whole)
{
    AUTO_VEC link_list links = {0};
    VEC_PUSH(&links, (struct finding){0});
    VEC_FOREACH (candidate, candidates)
        VEC_PUSH(&links, descriptor_link(inspection, &candidate->descriptor));
    return finish(inspection, &links, 0, is_whole);
}

static void describe(struct inspection *inspection, const struct syscall_state *call,
                     struct profile_wait *wait)
{
    enum call_kind kind = call_kind_of(call);
    AUTO_VEC polled_fd_list fds = {0};
    bool is_whole = kind == CALL_POLL     ? list_poll(inspection, call, &fds)
                    : kind == CALL_SELECT ? list_select(inspection, call, &fds)
                                          : list_epoll(inspection, call, &fds);
    bool lists_all = inspection->context->is_thorough && !inspection->context->is_for_totals;
    AUTO_VEC candidate_list candidates = {0};
    for (size_t i = 0;
         i < (inspection->context->is_thorough ? fds.count : MIN(fds.count, MAX_READ_BRIEFLY)); i++)
        VEC_PUSH(&candidates, (struct candidate){descriptor_read(inspection, fds.items[i].fd),
                                                 fds.items[i].wants_to_write});
    if (!candidates.count)
        return;
    VEC_SORT(&candidates, compare_candidates);
    wait->object = describe_best(inspection, &candidates, fds.count, is_whole);
    if (lists_all)
        wait->polled = describe_all(inspection, &candidates, is_whole);
    if (is_telling(candidates.items))
        wait->cause = WAIT_FOR_PEER;
}

void polls_describe_wait(struct inspection *inspection, const struct syscall_state *call,
                         struct profile_wait *wait)
{
    if (call_kind_of(call) != CALL_EPOLL) {
        describe(inspection, call, wait);
        return;
    }
    /* A whole pool of threads may wait in one. */
    uint64_t position = inspection->epoll_waits.count;
    if (!int_map_get(&inspection->epolls, (uint32_t)call->arguments[0], &position)) {
        describe(inspection, call, wait);
        int_map_put(&inspection->epolls, (uint32_t)call->arguments[0], position);
        VEC_PUSH(&inspection->epoll_waits, *wait);
    }
    const struct profile_wait *first = &inspection->epoll_waits.items[position];
    wait->object = first->object;
    wait->polled = first->polled;
    wait->cause = first->cause;
}
