#include "sampler/sampler.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "proc/access.h"
#include "proc/limits.h"
#include "sampler/channel.h"
#include "sampler/scheduling.h"
#include "sampler/supervisor.h"
#include "sampler/tracer.h"
#include "util/clock.h"
#include "util/shortage.h"

#define EXIT_PATIENCE_NS (2 * NS_PER_S)
#define THREAD_STACK_BYTES (512 * KIB)

struct sampler {
    pid_t pid;
    struct channel channel;
};

struct error *sampler_prepare(struct sampler_options *options)
{
    options->niceness = priority_take_share();
    options->perf = perf_access_probe();
    if (options->never_stops && options->perf.reach == PERF_REACH_NONE)
        return error_context(perf_access_explain(options->perf), "--no-stop needs perf events");
    return NULL;
}

struct error *sampler_check_access(const struct sampler_options *options, pid_t pid)
{
    if (options->never_stops)
        return access_check(pid, TRACING_NOT_NEEDED);
    return access_check(pid, tracer_is_allowed() ? TRACING_ALLOWED : TRACING_FORBIDDEN);
}

/** By default each thread takes 8 MiB of address space for its stack, and 64 for its own heap. */
static void shrink_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
}

struct error *sampler_new(const struct sampler_options *options, struct sampler **sampler_ret)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return shortage_note(errno) ? limits_explain_shortage()
                                    : error_errno("cannot create a socket for the sampler");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    pid_t pid = fork();
    if (pid < 0)
        return error_errno("cannot start the sampler");
    if (pid == 0) {
        close(ours);
        shrink_threads();
        supervisor_run(options, theirs);
        _exit(0);
    }
    *sampler_ret = MEM_NEW(struct sampler);
    **sampler_ret = (struct sampler){pid, {.fd = take_fd(&ours)}};
    return NULL;
}

void sampler_free(struct sampler *sampler)
{
    /* Let it finish the stops that are under way: killing it could leak an EINTR. */
    int64_t deadline_ns = clock_now_ns() + EXIT_PATIENCE_NS;
    shutdown(sampler->channel.fd, SHUT_WR);
    while (sampler_receive(sampler, deadline_ns - clock_now_ns())) {
        if (clock_now_ns() > deadline_ns) {
            kill(sampler->pid, SIGKILL);
            break;
        }
        while (channel_next(&sampler->channel))
            continue;
    }
    if (sampler->channel.closed)
        tracer_wait_child(sampler->pid);
    channel_close(&sampler->channel);
    free(sampler);
}

pid_t sampler_pid(const struct sampler *sampler)
{
    return sampler->pid;
}

void sampler_request(struct sampler *sampler, struct request request)
{
    channel_put(&sampler->channel, &(struct iovec){&request, sizeof(request)}, 1);
}

bool sampler_receive(struct sampler *sampler, int64_t timeout_ns)
{
    struct channel *channel = &sampler->channel;
    channel_flush(channel);
    struct pollfd socket = {channel->fd, POLLIN | (channel_backlog(channel) ? POLLOUT : 0), 0};
    struct timespec timeout = clock_timespec(timeout_ns);
    if (ppoll(&socket, 1, &timeout, NULL) > 0)
        channel_fill(channel);
    return !channel->closed;
}

bool sampler_next(struct sampler *sampler, struct event *event_ret)
{
    const struct event *event = channel_next(&sampler->channel);
    if (!event)
        return false;
    *event_ret = *event;
    if (event->type == EVENT_THREAD)
        snapshot_attach_parts(&event_ret->thread.snapshot, (const unsigned char *)(event + 1));
    return true;
}
