#include "runtime/readers.h"

#include "runtime/perf_map_file.h"
#include "util/clock.h"

#define FIRST_RETRY_NS (2 * NS_PER_MS)
#define RETRY_FACTOR 10 /* wait at least this many times as long as the attempt took */
#define START_UP_NS NS_PER_S

struct open_reader {
    const struct runtime *runtime;
    const struct frame_reader *kind;
    struct reader_context context;
    void *state;
    struct error *trouble;
    int64_t opened_ns, tried_ns, retry_ns;
    bool is_ready;
};

struct readers {
    struct address_space *space;
    struct stream *stream;
    uint64_t version;      /* of the space */
    struct remote *remote; /* NULL until there is a reader */
    VEC(struct open_reader *) all, ready;
};

struct readers *readers_new(struct address_space *space, struct stream *stream)
{
    struct readers *readers = MEM_NEW(struct readers);
    readers->space = space;
    readers->stream = stream;
    return readers;
}

void readers_free(struct readers *readers)
{
    VEC_FOREACH (each, &readers->all) {
        struct open_reader *reader = *each;
        if (!reader->kind->fallback)
            reader->kind->close(reader->state);
        module_cache_release(address_space_cache(readers->space), reader->context.module.module);
        error_free(reader->trouble);
        free(reader);
    }
    VEC_FREE(&readers->all);
    VEC_FREE(&readers->ready);
    free(readers->remote);
    free(readers);
}

static void open_reader(struct readers *readers, const struct runtime *runtime,
                        const struct loaded_module *module, int64_t now_ns)
{
    VEC_FOREACH (each, &readers->all) {
        if ((*each)->runtime == runtime)
            return;
    }
    if (!readers->remote) {
        readers->remote = MEM_NEW(struct remote);
        readers->remote->process = address_space_process(readers->space);
    }
    module_retain(module->module);
    struct open_reader *reader = *VEC_PUSH(&readers->all, MEM_NEW(struct open_reader));
    *reader = (struct open_reader){
        .runtime = runtime,
        .kind = runtime->reader,
        .context = {readers->space,
                    *module,
                    readers->remote,
                    {readers->stream->catalog, runtime->reader->language},
                    readers->stream,
                    ""},
        .opened_ns = now_ns,
    };
    if (!reader->kind->fallback)
        reader->state = reader->kind->open(&reader->context);
}

static void open_new_readers(struct readers *readers, int64_t now_ns)
{
    size_t count;
    const struct loaded_module *loaded = address_space_modules(readers->space, &count);
    for (size_t i = 0; i < count; i++) {
        if (!loaded[i].module->image)
            continue;
        const struct runtime_list *found = runtimes_in_image(loaded[i].module->image);
        RUNTIME_FOREACH (runtime, found) {
            if (runtime->reader)
                open_reader(readers, runtime, &loaded[i], now_ns);
        }
    }
}

static struct error *explain_fallback(const struct open_reader *reader)
{
    struct error *error = error_new(ERROR_FAILURE, "%s", reader->kind->fallback);
    AUTO(perf_map_file_freep) struct perf_map_file *map = perf_map_file_new(reader->context.space);
    if (perf_map_file_refresh(map))
        return error;
    AUTO_FREE char *fix = reader->runtime->jit->map_fix(map->pid);
    return error_hint(error, "%s", fix);
}

static void prepare(struct readers *readers, struct open_reader *reader, int64_t now_ns)
{
    int64_t start_ns = clock_now_ns();
    remote_begin(readers->remote);
    error_free(reader->trouble);
    reader->trouble =
        reader->kind->fallback ? explain_fallback(reader) : reader->kind->prepare(reader->state);
    reader->is_ready = !reader->trouble;
    if (reader->is_ready)
        VEC_PUSH(&readers->ready, reader);
    int64_t patience_ns = MIN((now_ns - reader->opened_ns) / 8, START_UP_NS);
    reader->tried_ns = now_ns;
    reader->retry_ns =
        now_ns + MAX(FIRST_RETRY_NS + patience_ns, RETRY_FACTOR * (clock_now_ns() - start_ns));
}

bool readers_update(struct readers *readers, int64_t now_ns)
{
    if (readers->version != address_space_version(readers->space)) {
        readers->version = address_space_version(readers->space);
        open_new_readers(readers, now_ns);
    }
    size_t were_ready = readers->ready.count;
    VEC_FOREACH (each, &readers->all) {
        if (!(*each)->is_ready && now_ns >= (*each)->retry_ns)
            prepare(readers, *each, now_ns);
    }
    return readers->ready.count > were_ready;
}

bool readers_are_ready(const struct readers *readers)
{
    return readers && readers->ready.count;
}

void readers_plan(struct readers *readers, struct capture_plan *plan)
{
    plan->reader_count = readers->ready.count;
    VEC_FOREACH (each, &readers->ready) {
        if ((*each)->kind->plan)
            (*each)->kind->plan((*each)->state, plan);
    }
}

void readers_begin_snapshot(struct readers *readers)
{
    remote_begin(readers->remote);
}

enum step_verdict readers_step(void *opaque, struct frame_step *step)
{
    struct readers *readers = opaque;
    enum step_verdict verdict = VERDICT_BY_RULES;
    VEC_FOREACH (each, &readers->ready) {
        if ((*each)->kind->step && verdict == VERDICT_BY_RULES && !step->locations->count)
            verdict = (*each)->kind->step((*each)->state, step);
    }
    return verdict;
}

void readers_interleave(struct readers *readers, const struct snapshot *snapshot,
                        const struct walk *walk, frame_list *frames)
{
    VEC_FOREACH (each, &readers->ready) {
        if ((*each)->kind->interleave)
            (*each)->kind->interleave((*each)->state, snapshot, walk, frames);
    }
}

int64_t readers_hold_global_lock(struct readers *readers, const struct snapshot *snapshot)
{
    VEC_FOREACH (each, &readers->ready) {
        if ((*each)->kind->holds_global_lock)
            return (*each)->kind->holds_global_lock((*each)->state, snapshot);
    }
    return PROFILE_UNKNOWN;
}

char *readers_thread_name(struct readers *readers, const struct libc_thread *thread)
{
    char *name = NULL;
    VEC_FOREACH (each, &readers->ready) {
        remote_begin(readers->remote);
        if ((*each)->kind->thread_name && !name)
            name = (*each)->kind->thread_name((*each)->state, thread);
    }
    return name;
}

void readers_refine_lock(struct readers *readers, const struct lock_waiter *waiter,
                         struct lock *lock)
{
    VEC_FOREACH (each, &readers->ready) {
        if (!(*each)->kind->refine_lock || lock->kind == LOCK_NONE || lock->kind == LOCK_RUNTIME)
            continue;
        remote_begin(readers->remote);
        (*each)->kind->refine_lock((*each)->state, waiter, lock);
    }
}

static bool sees_locks(struct readers *readers, const struct runtime *runtime)
{
    VEC_FOREACH (each, &readers->ready) {
        if ((*each)->runtime != runtime || !(*each)->kind->sees_locks)
            continue;
        remote_begin(readers->remote);
        return (*each)->kind->sees_locks((*each)->state);
    }
    return false;
}

const struct runtime *readers_hidden_locks(struct readers *readers)
{
    struct runtime_list runtimes = runtimes_in_space(readers->space);
    RUNTIME_FOREACH (runtime, &runtimes) {
        if (runtime->locks.are_hidden && !sees_locks(readers, runtime))
            return runtime;
    }
    return NULL;
}

size_t readers_list(const struct readers *readers,
                    struct reader_status statuses[static RUNTIME_MAX_COUNT])
{
    for (size_t i = 0; i < readers->all.count; i++) {
        const struct open_reader *reader = readers->all.items[i];
        const char *version = reader->context.version;
        statuses[i] = (struct reader_status){
            reader->runtime, *version ? version : NULL, reader->trouble,
            reader->kind->fallback || reader->tried_ns - reader->opened_ns > START_UP_NS};
    }
    return readers->all.count;
}

struct finding readers_trouble(const struct reader_status *status)
{
    const struct error *trouble = status->trouble;
    enum finding_kind kind =
        status->runtime->reader->fallback ? FINDING_RUNTIME_CAVEAT : FINDING_RUNTIME_UNREADABLE;
    return (struct finding){kind, .subject = status->runtime->name, .detail = trouble->message,
                            .fix = trouble->hint};
}
