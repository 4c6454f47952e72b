#include "sampler/fragile.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "util/macros.h"

#define NR_IO_URING_ENTER 426 /* on every architecture */
#define IO_URING_GET_EVENTS 1

enum transfer_way {
    TAKES,  /* a read returns what there is, unless told to wait for all */
    GIVES,  /* a write that may block takes all */
    COPIES, /* in pieces, with a look for signals after each */
    BATCH,  /* several messages */
};

enum transfer_size {
    SIZE_PLAIN,
    SIZE_VECTOR,  /* the argument is a vector of buffers, and the next one their count */
    SIZE_MESSAGE, /* it is a struct msghdr */
};

/** A call that returns how much it did. Its members are positions among the arguments. */
struct transfer {
    int64_t number;
    enum transfer_way way;
    int descriptor, size;
    enum transfer_size form;
    int flags; /* MSG_ flags, or 0 if it has none */
};

static const struct transfer transfers[] = {
    {SYS_read, TAKES, 0, 2, SIZE_PLAIN, 0},
    {SYS_pread64, TAKES, 0, 2, SIZE_PLAIN, 0},
    {SYS_readv, TAKES, 0, 1, SIZE_VECTOR, 0},
    {SYS_preadv, TAKES, 0, 1, SIZE_VECTOR, 0},
    {SYS_preadv2, TAKES, 0, 1, SIZE_VECTOR, 0},
    {SYS_recvfrom, TAKES, 0, 2, SIZE_PLAIN, 3},
    {SYS_recvmsg, TAKES, 0, 1, SIZE_MESSAGE, 2},
    {SYS_write, GIVES, 0, 2, SIZE_PLAIN, 0},
    {SYS_pwrite64, GIVES, 0, 2, SIZE_PLAIN, 0},
    {SYS_writev, GIVES, 0, 1, SIZE_VECTOR, 0},
    {SYS_pwritev, GIVES, 0, 1, SIZE_VECTOR, 0},
    {SYS_pwritev2, GIVES, 0, 1, SIZE_VECTOR, 0},
    {SYS_sendto, GIVES, 0, 2, SIZE_PLAIN, 3},
    {SYS_sendmsg, GIVES, 0, 1, SIZE_MESSAGE, 2},
    {SYS_vmsplice, GIVES, 0, 1, SIZE_VECTOR, 0},
    {SYS_sendfile, COPIES, 0, 3, SIZE_PLAIN, 0},
    {SYS_splice, COPIES, 2, 4, SIZE_PLAIN, 0},
    {SYS_tee, COPIES, 1, 2, SIZE_PLAIN, 0},
    {SYS_copy_file_range, COPIES, 2, 4, SIZE_PLAIN, 0},
    {SYS_getrandom, COPIES, -1, 1, SIZE_PLAIN, 0},
    {SYS_getdents64, COPIES, -1, 2, SIZE_PLAIN, 0},
    {SYS_io_getevents, COPIES, -1, 1, SIZE_PLAIN, 0},
    {SYS_recvmmsg, BATCH, 0, 2, SIZE_PLAIN, 3},
    {SYS_sendmmsg, BATCH, 0, 2, SIZE_PLAIN, 3},
};

static const struct transfer *transfer_of(const struct syscall_state *call)
{
    for (size_t i = 0; i < ARRAY_SIZE(transfers); i++) {
        if (transfers[i].number == call->number)
            return &transfers[i];
    }
    return NULL;
}

static uint64_t flags_of(const struct transfer *transfer, const struct syscall_state *call)
{
    return transfer->flags ? call->arguments[transfer->flags] : 0;
}

/** How much was asked for. Vectors are usually on the stack; one that is not counts as endless. */
static uint64_t size_of(const struct transfer *transfer, const struct snapshot *snapshot)
{
    const uint64_t *arguments = snapshot->syscall.arguments + transfer->size;
    if (transfer->form == SIZE_PLAIN)
        return arguments[0];
    struct msghdr message = {.msg_iov = (void *)arguments[0], .msg_iovlen = arguments[1]};
    if (transfer->form == SIZE_MESSAGE &&
        !snapshot_read(snapshot, arguments[0], &message, sizeof(message)))
        return UINT64_MAX;
    uint64_t size = 0;
    for (size_t i = 0; i < MIN(message.msg_iovlen, UIO_MAXIOV); i++) {
        struct iovec part;
        if (!snapshot_read(snapshot, (uintptr_t)message.msg_iov + i * sizeof(part), &part,
                           sizeof(part)))
            return UINT64_MAX;
        size += part.iov_len;
    }
    return size;
}

/** The transfer that the call is, if it did less than it was asked to. */
static const struct transfer *short_transfer(const struct snapshot *snapshot, int64_t result)
{
    const struct transfer *transfer = transfer_of(&snapshot->syscall);
    return transfer && result > 0 && (uint64_t)result < size_of(transfer, snapshot) &&
                   !(flags_of(transfer, &snapshot->syscall) & (MSG_DONTWAIT | MSG_WAITFORONE))
               ? transfer
               : NULL;
}

int fragile_descriptor(const struct snapshot *snapshot, int64_t result)
{
    const struct transfer *transfer = short_transfer(snapshot, result);
    return transfer && transfer->descriptor >= 0
               ? (int)snapshot->syscall.arguments[transfer->descriptor]
               : -1;
}

static bool waits_for_completions(const struct syscall_state *call)
{
    return call->number == NR_IO_URING_ENTER && (uint32_t)call->arguments[2] &&
           call->arguments[3] & IO_URING_GET_EVENTS;
}

bool fragile_may_be_disturbed(const struct snapshot *snapshot, int64_t result,
                              enum descriptor_kind kind)
{
    const struct syscall_state *call = &snapshot->syscall;
    if (call->number == SYSCALL_NONE || call->number == SYS_rt_sigreturn)
        return false;
    if (result == -EINTR || (result == -EAGAIN && call->number == SYS_bpf) ||
        (result >= 0 && waits_for_completions(call)))
        return true;
    const struct transfer *transfer = short_transfer(snapshot, result);
    if (!transfer || kind == DESCRIPTOR_NONBLOCKING)
        return false;
    if (transfer->way != TAKES)
        return transfer->way != GIVES || kind != DESCRIPTOR_FILE;
    /* A server may have closed its connection since. The endless devices work in whole blocks. */
    return kind == DESCRIPTOR_ENDLESS || flags_of(transfer, call) & MSG_WAITALL ||
           (kind == DESCRIPTOR_UNKNOWN && result % 256 == 0);
}

bool fragile_may_lose_work(const struct syscall_state *call, int64_t result)
{
    /* A transfer restarts only before its first byte, and a fork before it has copied anything. */
    return call->number != SYSCALL_NONE && syscall_is_restart(result) &&
           result != -ERESTARTNOINTR && call->number != SYS_fcntl && !transfer_of(call) &&
           !(syscall_traits(call->number) & SYSCALL_WAITS);
}

bool fragile_is_batch(const struct syscall_state *call)
{
    const struct transfer *transfer = transfer_of(call);
    if (!transfer)
        return waits_for_completions(call);
    uint64_t flags = flags_of(transfer, call);
    return transfer->way == BATCH
               ? (uint32_t)call->arguments[transfer->size] > 1 && !(flags & MSG_WAITFORONE)
               : transfer->way == TAKES && flags & MSG_WAITALL;
}
