#include "cli/delivery.h"

#include <limits.h>
#include <poll.h>
#include <sys/mman.h>

#include "cli/messages.h"
#include "cli/output_file.h"
#include "cli/signals.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/file.h"

/** Nothing tells a writer that a FIFO has got a reader, so it has to try again. */
#define RETRY_MS 20
#define MESSAGE_PATIENCE_MS 250
#define ANNOUNCE_NS NS_PER_S

/** After a signal: how long readers may pause, and how long they may take in all. */
#define LONGEST_PAUSE_NS (2 * NS_PER_S)
#define LONGEST_GRACE_NS (8 * NS_PER_S)

/** How many reports may wait behind the one that a pipe is being given. */
#define MAX_QUEUED 4

struct delivery {
    FILE *spool; /* NULL once it is settled */
    off_t sent;
    const struct report_format *format;
    char *name;
    int fd;           /* -1 until there is a reader */
    bool is_standard; /* the descriptor is inherited: it blocks, and stays open */
    bool has_room;    /* in the budget of descriptors */
};

FILE *delivery_new_spool(void)
{
    AUTO_CLOSE int fd = memfd_create("report", MFD_CLOEXEC);
    FILE *spool = fd < 0 ? NULL : fdopen(fd, "w");
    if (spool)
        take_fd(&fd);
    return spool;
}

void deliveries_add(struct deliveries *deliveries, FILE *spool, const struct report_format *format,
                    const char *name, int fd)
{
    VEC_PUSH(&deliveries->waiting,
             (struct delivery){spool, .format = format, mem_strdup(name), fd,
                               .is_standard = fd >= 0, .has_room = descriptors_take_if_plenty()});
}

static void settle(struct delivery *delivery)
{
    fclose(TAKE(delivery->spool));
    free(TAKE(delivery->name));
    if (!delivery->is_standard)
        cleanup_close(&delivery->fd);
    if (delivery->has_room)
        descriptors_give_back();
}

static void forget_settled(struct deliveries *deliveries)
{
    size_t kept = 0;
    VEC_FOREACH (delivery, &deliveries->waiting) {
        if (delivery->spool)
            deliveries->waiting.items[kept++] = *delivery;
    }
    deliveries->waiting.count = kept;
}

void deliveries_free(struct deliveries *deliveries)
{
    VEC_FOREACH (delivery, &deliveries->waiting)
        settle(delivery);
    VEC_FREE(&deliveries->waiting);
}

static bool has_room_within(int fd, int timeout_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLOUT, 0}, 1, timeout_ms)) != 0;
}

/** Standard error may be the very pipe that nobody reads. */
static bool can_tell(void)
{
    return has_room_within(STDERR_FILENO, MESSAGE_PATIENCE_MS);
}

static struct error *save_spool(const struct delivery *delivery, char **path_ret)
{
    AUTO_CLOSE int fd = -1;
    TRY(output_file_create_spare(delivery->format->extensions[0], path_ret, &fd));
    char piece[32 * KIB];
    ssize_t size;
    for (off_t at = 0; (size = pread(fileno(delivery->spool), piece, sizeof(piece), at));
         at += size) {
        if (size < 0 || !file_write_all(fd, piece, size)) {
            struct error *error = error_errno("cannot write %s", *path_ret);
            unlink(*path_ret);
            return error;
        }
    }
    return NULL;
}

static int give_up(struct delivery *delivery, struct error *cause)
{
    AUTO_FREE char *path = NULL;
    AUTO_ERROR struct error *failure = save_spool(delivery, &path);
    cause = error_context(cause, "cannot write %s", delivery->name);
    cause = failure ? error_hint(cause, "it could not be saved either: %s", failure->message)
                    : error_hint(cause, "it is saved as %s", path);
    settle(delivery);
    if (can_tell())
        message_error(cause);
    else
        error_free(cause);
    return ERROR_FAILURE;
}

static struct error *blame_reader(const struct delivery *delivery)
{
    return error_new(ERROR_FAILURE,
                     delivery->fd < 0 ? "no reader has taken it" : "its reader does not read it");
}

/** A pipe that has any room takes PIPE_BUF bytes without blocking. Returns 0 or an errno value. */
static int send_all(struct delivery *delivery)
{
    char piece[PIPE_BUF];
    ssize_t size;
    while ((size = pread(fileno(delivery->spool), piece, sizeof(piece), delivery->sent)) > 0) {
        if (!has_room_within(delivery->fd, 0))
            return EAGAIN;
        size = write(delivery->fd, piece, size);
        if (size < 0)
            return errno == EINTR ? EAGAIN : errno;
        delivery->sent += size;
    }
    return size < 0 ? errno : 0;
}

static int advance(const struct deliveries *deliveries, struct delivery *delivery)
{
    struct error *error =
        delivery->fd < 0 ? output_file_open_pipe(delivery->name, &delivery->fd) : NULL;
    if (error)
        return give_up(delivery, error);
    int errnum = delivery->fd < 0 ? EAGAIN : send_all(delivery);
    if (errnum == EAGAIN)
        return 0;
    /* A reader that has gone, as `head` does, is no failure. */
    if (errnum && errnum != EPIPE)
        return give_up(delivery, error_new(ERROR_FAILURE, "%s", strerror(errnum)));
    if (!delivery->is_standard && !deliveries->is_quiet && can_tell())
        message_note("wrote %s (%s)", delivery->name, delivery->format->name);
    settle(delivery);
    return 0;
}

/** How many reports go into the same pipe before @delivery. */
static size_t count_ahead(const struct deliveries *deliveries, const struct delivery *delivery)
{
    size_t count = 0;
    for (const struct delivery *other = deliveries->waiting.items; other < delivery; other++)
        count += other->spool && strcmp(other->name, delivery->name) == 0;
    return count;
}

static int advance_all(struct deliveries *deliveries)
{
    int status = 0;
    VEC_FOREACH (delivery, &deliveries->waiting) {
        if (!count_ahead(deliveries, delivery))
            status = advance(deliveries, delivery) ?: status;
    }
    forget_settled(deliveries);
    return status;
}

int deliveries_advance(struct deliveries *deliveries)
{
    int status = advance_all(deliveries);
    VEC_FOREACH (delivery, &deliveries->waiting) {
        size_t ahead = count_ahead(deliveries, delivery);
        if (ahead > (delivery->has_room ? MAX_QUEUED : 0))
            status =
                give_up(delivery, error_new(ERROR_FAILURE, "earlier reports are still unread"));
    }
    forget_settled(deliveries);
    return status;
}

bool deliveries_are_flowing(const struct deliveries *deliveries)
{
    VEC_FOREACH (delivery, &deliveries->waiting) {
        if (delivery->fd >= 0)
            return true;
    }
    return false;
}

/** Returns whether a reader has made room. */
static bool await_readers(const struct deliveries *deliveries)
{
    AUTO_VEC VEC(struct pollfd) pipes = {0};
    VEC_FOREACH (delivery, &deliveries->waiting) {
        if (!count_ahead(deliveries, delivery))
            VEC_PUSH(&pipes, (struct pollfd){delivery->fd, POLLOUT, 0});
    }
    return poll(pipes.items, pipes.count, RETRY_MS) > 0;
}

static void announce_wait(const struct deliveries *deliveries)
{
    VEC_FOREACH (delivery, &deliveries->waiting) {
        if (delivery->fd < 0 && !count_ahead(deliveries, delivery) && can_tell())
            message_note("waiting for a reader of %s", delivery->name);
    }
}

int deliveries_finish(struct deliveries *deliveries)
{
    int status = advance_all(deliveries);
    int64_t start_ns = clock_now_ns(), patient_ns = start_ns, read_ns = start_ns;
    bool has_announced = deliveries->is_quiet;
    signals_begin_wait();
    while (deliveries->waiting.count) {
        bool was_read = await_readers(deliveries);
        status = advance_all(deliveries) ?: status;
        int64_t now_ns = clock_now_ns();
        patient_ns = signals_end_is_urged() ? patient_ns : now_ns;
        read_ns = was_read ? now_ns : MAX(read_ns, patient_ns);
        if (now_ns - read_ns > LONGEST_PAUSE_NS || now_ns - patient_ns > LONGEST_GRACE_NS)
            break;
        if (!has_announced && now_ns - start_ns > ANNOUNCE_NS) {
            announce_wait(deliveries);
            has_announced = true;
        }
    }
    VEC_FOREACH (delivery, &deliveries->waiting)
        status = give_up(delivery, blame_reader(delivery));
    forget_settled(deliveries);
    signals_end_wait();
    return status;
}
