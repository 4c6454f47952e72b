#include "runtime/python/threads.h"

#include "runtime/python/codes.h"
#include "util/clock.h"

#define WORD sizeof(uint64_t)
#define MAX_INTERPRETERS 1024
#define MAX_TRIED_INTERPRETERS 64
#define MAX_TRIED_THREADS 64
#define SEARCH_REST_FACTOR 100
#define MODULE_DICT 16
#define REFERENCE_TAG UINT64_C(3) /* from 3.14, in a frame's pointer to its code */

enum {
    STATE_ADDRESS_TAG = 0x70790001,
    STATE_TAG,
    GIL_TAG,
};

/** The main interpreter is the last of the list. */
static uint64_t main_interpreter(struct python_heap heap)
{
    uint64_t found = 0,
             next = remote_word(heap.remote, heap.layout->runtime + heap.layout->interpreters);
    for (int i = 0; next && i < MAX_INTERPRETERS; i++) {
        found = next;
        next = remote_word(heap.remote, found + heap.layout->next_interpreter);
    }
    return found;
}

/* A thread's id is its pthread_t. Which key is Python's shows in any thread whose state we know. */
static bool find_key(struct python_threads *threads, uint64_t interpreter)
{
    struct remote *remote = threads->heap.remote;
    const struct python_layout *layout = threads->heap.layout;
    uint64_t state = remote_word(remote, interpreter + layout->threads);
    for (int i = 0; i < MAX_TRIED_THREADS; i++) {
        if (remote_word(remote, state + layout->interpreter) != interpreter)
            break;
        if (libc_find_key(remote->process, remote_word(remote, state + layout->thread_id), state,
                          &threads->key))
            return true;
        state = remote_word(remote, state + layout->next_thread);
    }
    return false;
}

struct error *python_threads_prepare(struct python_threads *threads)
{
    struct python_heap heap = threads->heap;
    uint64_t interpreter =
        remote_word(heap.remote, heap.layout->runtime + heap.layout->interpreters);
    if (!interpreter)
        return error_new(ERROR_FAILURE, "its interpreter is not running");
    for (int i = 0; interpreter && i < MAX_TRIED_INTERPRETERS; i++) {
        if (find_key(threads, interpreter))
            return NULL;
        interpreter = remote_word(heap.remote, interpreter + heap.layout->next_interpreter);
    }
    return error_new(ERROR_FAILURE, "its list of threads is damaged, or of an unknown build");
}

static uint8_t state_words(const struct python_layout *layout)
{
    return 1 +
           MAX(MAX(layout->thread_id, layout->interpreter), MAX(layout->frame, layout->cframe)) /
               WORD;
}

/** Its last holder, and whether it is held. */
static void plan_gil(const struct python_layout *layout, plan_read_id state,
                     struct capture_plan *plan)
{
    struct plan_read gil = {.offset = python_gil_holder_offset(layout), .words = 2, .tag = GIL_TAG};
    if (layout->minor < 12)
        gil.address = layout->runtime + layout->gil;
    else
        gil.from = plan_add_read(
            plan, (struct plan_read){state, layout->interpreter / WORD, layout->gil, .words = 1});
    plan_add_read(plan, gil);
}

void python_threads_plan(const struct python_threads *threads, struct capture_plan *plan)
{
    const struct python_layout *layout = threads->heap.layout;
    plan_read_id values =
        plan_add_read(plan, (struct plan_read){.offset = threads->key.values, .words = 1});
    plan_read_id slot =
        plan_add_read(plan, (struct plan_read){values, 0, threads->key.offset, .words = 1,
                                               .tag = STATE_ADDRESS_TAG});
    plan_read_id state = plan_add_read(
        plan, (struct plan_read){slot, .words = state_words(layout), .tag = STATE_TAG});
    plan_gil(layout, state, plan);

    struct plan_list frames = python_codes_list(layout);
    frames.from = state;
    frames.from_word = layout->frame / WORD;
    if (layout->minor == 11 || layout->minor == 12) {
        frames.from = plan_add_read(
            plan, (struct plan_read){state, layout->cframe / WORD, layout->frame, .words = 1});
        frames.from_word = 0;
    }
    plan_set_list(plan, frames);
}

static uint64_t ident_of(const struct python_threads *threads, uint64_t thread_pointer)
{
    return thread_pointer + threads->key.handle;
}

bool python_thread_of(const struct python_threads *threads, const struct snapshot *snapshot,
                      struct python_thread *thread_ret)
{
    const struct python_layout *layout = threads->heap.layout;
    uint64_t address, state[PLAN_MAX_READ_WORDS], gil[2];
    if (!snapshot_read_extra(snapshot, STATE_ADDRESS_TAG, &address, sizeof(address)) ||
        !snapshot_read_extra(snapshot, STATE_TAG, state, state_words(layout) * WORD))
        return false;
    *thread_ret = (struct python_thread){
        .cframe = layout->cframe ? state[layout->cframe / WORD] : 0,
        .holds_gil = snapshot_read_extra(snapshot, GIL_TAG, gil, sizeof(gil)) &&
                     gil[0] == address && (uint32_t)gil[1] == 1,
    };
    return state[layout->thread_id / WORD] == ident_of(threads, snapshot->thread_pointer);
}

/** A program may import `threading` late or never, and may have thousands of modules. */
static void find_active_threads(struct python_threads *threads)
{
    struct python_heap heap = threads->heap;
    int64_t start_ns = clock_now_ns();
    if (start_ns < threads->next_search_ns)
        return;
    uint64_t modules = remote_word(heap.remote, main_interpreter(heap) + heap.layout->modules);
    uint64_t module = python_dict_by_name(heap, modules, "threading");
    threads->active = python_dict_by_name(
        heap, remote_word(heap.remote, module + heap.layout->header + MODULE_DICT), "_active");
    threads->next_search_ns = start_ns + SEARCH_REST_FACTOR * (clock_now_ns() - start_ns);
}

char *python_threads_name(struct python_threads *threads, uint64_t thread_pointer)
{
    if (!threads->active)
        find_active_threads(threads);
    uint64_t object =
        python_dict_by_number(threads->heap, threads->active, ident_of(threads, thread_pointer));
    return object ? python_string(threads->heap, python_attribute(threads->heap, object, "_name"))
                  : NULL;
}

uint64_t python_threads_code(const struct python_threads *threads, uint64_t thread_pointer)
{
    struct remote *remote = threads->heap.remote;
    const struct python_layout *layout = threads->heap.layout;
    uint64_t values = remote_word(remote, thread_pointer + threads->key.values);
    uint64_t state = remote_word(remote, values + threads->key.offset);
    if (!state ||
        remote_word(remote, state + layout->thread_id) != ident_of(threads, thread_pointer))
        return 0;
    bool is_in_cframe = layout->minor == 11 || layout->minor == 12;
    uint64_t record = is_in_cframe ? remote_word(remote, state + layout->cframe) : state;
    uint64_t frame = remote_word(remote, record + layout->frame);
    uint64_t code = remote_word(remote, frame + layout->code) & ~REFERENCE_TAG;
    return remote_word(remote, code + layout->header + PYTHON_TYPE) == layout->code_type ? code : 0;
}
