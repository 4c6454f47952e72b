#include "runtime/hotspot/frames.h"

#include <stdio.h>

#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/walk.h"

/** The caveat about loops is given once this much of the time in Java code has been in such. */
#define NOTABLE_PERCENT 20
#define NOTABLE_SAMPLES 40

#define NAME_ATTEMPTS 3

struct java_reader {
    struct reader_context *context;
    struct hotspot_vm vm;
    bool has_layout;
    struct thread_directory threads;
    struct hotspot_heap heap;
    struct hotspot_thread_objects objects;
    struct hotspot_locks locks;
    struct hotspot_history history;
    struct hotspot_code_cache code_cache;
    struct hotspot_interpreter interpreter;
    struct hotspot_methods methods;
    struct hotspot_sites sites;
    struct hotspot_walker walker;

    bool has_begun; /* on the walk in progress */
    int64_t counted_ns;
    uint64_t java_samples, blind_samples;
    bool has_noted;
};

static void *open_reader(struct reader_context *context)
{
    struct java_reader *reader = MEM_NEW(struct java_reader);
    reader->context = context;
    reader->vm.remote = context->remote;
    reader->threads = hotspot_threads(&reader->vm);
    reader->objects = hotspot_thread_objects_of(&reader->heap);
    reader->locks = hotspot_locks_of(&reader->threads, &reader->objects, context->names.catalog);
    reader->methods.vm = &reader->vm;
    reader->methods.heap = &reader->heap;
    reader->methods.history = &reader->history;
    reader->methods.names = &context->names;
    reader->sites.cache = &reader->code_cache;
    reader->sites.methods = &reader->methods;
    reader->walker.interpreter = &reader->interpreter;
    reader->walker.sites = &reader->sites;
    return reader;
}

static void close_reader(void *opaque)
{
    struct java_reader *reader = opaque;
    thread_directory_free(&reader->threads);
    hotspot_locks_free(&reader->locks);
    hotspot_interpreter_free(&reader->interpreter);
    free(reader);
}

/** The tables leave out how frames and numbers are coded, so only versions that were tried count.
 */
static struct error *check_version(struct java_reader *reader)
{
    const int *known = hotspot_machine.versions;
    int version = reader->sites.version = hotspot_version(&reader->vm);
    if (version <= 0)
        return error_new(ERROR_FAILURE, "HotSpot has not started yet");
    snprintf(reader->context->version, sizeof(reader->context->version), "%d", version);
    char list[64];
    for (int i = 0, length = 0; known[i]; i++) {
        if (version == known[i])
            return NULL;
        const char *separator = !i ? "" : known[i + 1] ? ", " : " and ";
        length += snprintf(list + length, sizeof(list) - length, "%s%d", separator, known[i]);
    }
    return error_new(ERROR_FAILURE, "version %d is not one of %s", version, list);
}

static struct error *prepare(void *opaque)
{
    struct java_reader *reader = opaque;
    struct hotspot_vm *vm = &reader->vm;
    /* While the library starts up the table is half filled, so trust it only once it has worked. */
    if (!reader->has_layout)
        TRY(hotspot_layout_read(vm, &reader->context->module, HOTSPOT_FOR_FRAMES));
    TRY(check_version(reader));
    reader->has_layout = true;
    /* Java 8 lists its first thread only when its interpreter is complete. */
    TRY(thread_directory_prepare(&reader->threads, false));
    TRY(hotspot_interpreter_read(&reader->interpreter, vm));
    TRY(hotspot_code_cache_start(&reader->code_cache, vm));
    TRY(hotspot_history_start(&reader->history, vm));
    reader->heap = hotspot_heap_of(vm);
    reader->sites.has_all_points = hotspot_flag(vm, "DebugNonSafepoints");
    return NULL;
}

/** Count a sample that is in Java code, and tell once if many are where inlining is not known. */
static void count_sample(struct java_reader *reader)
{
    if (reader->has_noted || reader->counted_ns == reader->history.snapshot_ns)
        return;
    reader->counted_ns = reader->history.snapshot_ns;
    reader->java_samples++;
    reader->blind_samples += reader->walker.may_hide_calls;
    if (reader->blind_samples < NOTABLE_SAMPLES ||
        100 * reader->blind_samples < NOTABLE_PERCENT * reader->java_samples)
        return;
    reader->has_noted = true;
    AUTO_FREE char *subject = mem_printf("Java %s", reader->context->version);
    stream_note(
        reader->context->stream,
        &(struct finding){
            .kind = FINDING_RUNTIME_CAVEAT,
            .pid = reader->vm.remote->process->pid,
            .subject = subject,
            .detail = "methods inlined into loops without safepoints count as their callers",
            .fix = "start Java with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
        });
}

static enum step_verdict step(void *opaque, struct frame_step *step)
{
    struct java_reader *reader = opaque;
    reader->has_begun &= step->depth > 0;
    if (!hotspot_code_cache_holds(&reader->code_cache, step->frame.address))
        return VERDICT_BY_RULES;
    if (!reader->has_begun) {
        hotspot_history_begin(&reader->history, step->memory->snapshot);
        reader->walker.is_deoptimizing = reader->walker.may_hide_calls = false;
        reader->has_begun = true;
    }
    enum step_verdict verdict = hotspot_step(&reader->walker, step);
    if (!step->depth)
        count_sample(reader);
    return verdict;
}

static char *read_thread_name(struct java_reader *reader, uint64_t thread)
{
    remote_forget(reader->vm.remote);
    return hotspot_thread_name(&reader->objects, hotspot_thread_object(&reader->objects, thread));
}

static char *thread_name(void *opaque, const struct libc_thread *thread)
{
    struct java_reader *reader = opaque;
    uint64_t record = thread_directory_find(&reader->threads, thread->ns_tid);
    /* A collection may move the objects between two reads, but not twice to the same effect. */
    for (int attempt = 0; record && !reader->heap.is_opaque && attempt < NAME_ATTEMPTS; attempt++) {
        AUTO_FREE char *name = read_thread_name(reader, record);
        AUTO_FREE char *again = read_thread_name(reader, record);
        if (hotspot_thread_id(&reader->vm, record) != thread->ns_tid) {
            thread_directory_forget(&reader->threads, thread->ns_tid);
            break;
        }
        if (name && again && strcmp(name, again) == 0)
            return TAKE(name);
    }
    return NULL;
}

static void refine_lock(void *opaque, const struct lock_waiter *waiter, struct lock *lock)
{
    struct java_reader *reader = opaque;
    hotspot_locks_refine(&reader->locks, waiter, lock);
}

static bool sees_locks(void *opaque)
{
    struct java_reader *reader = opaque;
    return hotspot_locks_are_seen(&reader->locks);
}

const struct frame_reader hotspot_frames = {
    .language = LANGUAGE_JAVA,
    .gives = "compiled, inlined and interpreted methods, with files and lines",
    .open = open_reader,
    .close = close_reader,
    .prepare = prepare,
    .step = step,
    .thread_name = thread_name,
    .refine_lock = refine_lock,
    .sees_locks = sees_locks,
};
