/*
 * The frames of .NET. All its methods run as machine code on the thread's own stack: compiled as
 * they are needed, into code heaps, or ahead of time (ReadyToRun), inside their assemblies. A
 * handler for exceptions is a function of its own after its method's body, a funclet. Between
 * methods are stubs, which have no frames, and IL stubs, which are compiled like methods.
 *
 * The runtime's map of code (code_map.h) leads from an address to a MethodDesc, which gives a row
 * in its assembly's metadata, and so a name (methods.h). The map also leads to unwind codes
 * (unwind.h). The frame pointer would not do, since small methods leave it alone.
 *
 * Compiled code stays in place even when a better version takes over, so what is known of an
 * address can be kept (sites.h). The exception is collectible code (lifetime.h).
 */
#include "runtime/dotnet/frames.h"

#include "runtime/dotnet/methods.h"
#include "runtime/dotnet/step.h"
#include "runtime/dotnet/threads.h"
#include "runtime/dotnet/unwind.h"
#include "util/clock.h"

struct dotnet_frames {
    struct reader_context *context;
    struct dotnet_layout layout;
    struct dotnet_threads threads;
    struct dotnet_walker walker;
    struct dotnet_sites sites;
};

static void *open_frames(struct reader_context *context)
{
    struct dotnet_frames *frames = MEM_NEW(struct dotnet_frames);
    frames->context = context;
    frames->sites.context = context;
    frames->sites.layout = &frames->layout;
    frames->sites.lifetimes.process = context->remote->process;
    frames->walker.sites = &frames->sites;
    dotnet_threads_init(&frames->threads, context->remote, &frames->layout);
    return frames;
}

static void close_frames(void *opaque)
{
    struct dotnet_frames *frames = opaque;
    dotnet_sites_free(&frames->sites);
    dotnet_threads_free(&frames->threads);
    free(frames);
}

static struct error *prepare(void *opaque)
{
    struct dotnet_frames *frames = opaque;
    struct remote *remote = frames->context->remote;
    TRY(dotnet_layout_read(frames->context, &frames->layout));
    /* Most offsets are on the way to the core library's names and code, which puts them to test. */
    uint64_t module = dotnet_core_module(remote, &frames->layout);
    if (!module || !dotnet_code_map_lists(remote, &frames->layout, module))
        return error_new(ERROR_FAILURE,
                         "this build of .NET %u has an unknown layout, or is not set up yet",
                         frames->layout.version);
    const struct loaded_module *runtime = &frames->context->module;
    uint64_t hijack = dotnet_unwind_find_hijack(runtime->module->image);
    if (!hijack)
        return error_new(ERROR_FAILURE, "this build of .NET %u stops its threads in an unknown way",
                         frames->layout.version);
    frames->walker.hijack = runtime->bias + hijack;
    dotnet_lifetimes_check(&frames->sites.lifetimes, clock_now_ns());
    return NULL;
}

static enum step_verdict step(void *opaque, struct frame_step *step)
{
    struct dotnet_frames *frames = opaque;
    return dotnet_step(&frames->walker, step);
}

static char *thread_name(void *opaque, const struct libc_thread *thread)
{
    struct dotnet_frames *frames = opaque;
    return dotnet_thread_name(&frames->threads, thread);
}

const struct frame_reader dotnet_frames = {
    .language = LANGUAGE_DOTNET,
    .gives = "methods and assemblies, without lines",
    .open = open_frames,
    .close = close_frames,
    .prepare = prepare,
    .step = step,
    .thread_name = thread_name,
};
