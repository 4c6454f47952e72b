#include "runtime/v8/liveness.h"

#include "util/clock.h"
#include "util/hash.h"

#define SCRIPT_FUNCTIONS 88
#define PAGE_BYTES (256 * KIB)
#define PAGE_METADATA 8

/* A list has room for more than it holds. */
#define LIST_LENGTH 16
#define LIST_DATA 24
#define CLEARED 1 /* what list_element() gives for a script that has died */

/** An isolate has its roots shortly before its heap, at a distance that depends on the build. */
#define MAX_ROOT_DISTANCE (64 * KIB)
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)
#define SAMPLED_ELEMENTS 16

#define MAX_SCRIPTS (1 << 20)
#define SCRIPTS_AT_ONCE 512
#define MANY_DEAD 32
#define MAX_DOUBTFUL 256

static uint64_t heap_of(const struct v8_heap *heap, uint64_t object)
{
    const struct v8_release *release = &heap->layout.release;
    uint64_t page = object - object % PAGE_BYTES;
    if (release->page_has_metadata)
        page = remote_word(heap->remote, page + PAGE_METADATA);
    return remote_word(heap->remote, page + release->page_heap);
}

static uint32_t list_length(const struct v8_heap *heap, uint64_t list)
{
    return v8_type(heap, list) == heap->layout.types.weak_list
               ? MIN((uint32_t)v8_smi(v8_field(heap, list, LIST_LENGTH)), MAX_SCRIPTS)
               : 0;
}

static uint64_t list_element(const struct v8_heap *heap, uint64_t list, uint32_t index)
{
    return v8_field(heap, list, LIST_DATA + V8_WORD_BYTES * index) & ~V8_WEAK_BIT;
}

static uint64_t find_root_distance(const struct v8_heap *heap, uint64_t heap_address)
{
    for (uint64_t distance = MAX_ROOT_DISTANCE; distance; distance -= V8_WORD_BYTES) {
        uint64_t list = remote_word(heap->remote, heap_address - distance);
        uint32_t count = MIN(list_length(heap, list), SAMPLED_ELEMENTS);
        for (uint32_t i = 0; i < count; i++) {
            if (v8_type(heap, list_element(heap, list, i)) == heap->layout.types.script)
                return distance;
        }
    }
    return 0;
}

/** The newest scripts come last, and are the ones that are most often new to us. */
static bool is_listed(const struct v8_heap *heap, uint64_t list, uint64_t script, uint32_t *hint)
{
    uint32_t end = list_length(heap, list);
    if (*hint < end && list_element(heap, list, *hint) == script)
        return true;
    uint64_t elements[SCRIPTS_AT_ONCE];
    while (end) {
        uint32_t count = MIN(end, SCRIPTS_AT_ONCE);
        end -= count;
        if (!remote_read(heap->remote, v8_address(list) + LIST_DATA + V8_WORD_BYTES * end, elements,
                         V8_WORD_BYTES * count))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            if (elements[i] == (script | V8_WEAK_BIT)) {
                *hint = end + i;
                return true;
            }
        }
    }
    return false;
}

static int32_t id_at(const struct v8_heap *heap, uint64_t list, uint32_t index)
{
    return v8_smi(v8_field(heap, list_element(heap, list, index), V8_SCRIPT_ID));
}

static struct v8_history *history_of(struct v8_liveness *liveness, uint64_t heap_address)
{
    for (size_t i = 0; i < MIN(liveness->history_count, V8_HISTORIES); i++) {
        if (liveness->histories[i].heap_address == heap_address)
            return &liveness->histories[i];
    }
    struct v8_history *history = &liveness->histories[liveness->history_count++ % V8_HISTORIES];
    *history = (struct v8_history){.heap_address = heap_address};
    return history;
}

static void note_newest(struct v8_history *history, int32_t id)
{
    struct v8_newest newest = {clock_now_ns(), id};
    int32_t before =
        history->count ? history->latest[(history->count - 1) % V8_HISTORY_LENGTH].id : 0;
    if (!history->count)
        history->first = newest;
    if (!history->count || id > before)
        history->latest[history->count++ % V8_HISTORY_LENGTH] = newest;
}

/** Only a program that has let many scripts die is taken to be making them in a loop. */
static int32_t count_doubtful(const struct v8_heap *heap, uint64_t list, uint32_t last)
{
    int64_t dead = (int64_t)id_at(heap, list, last) - last;
    for (uint32_t i = 0; i < MIN(last, MAX_DOUBTFUL); i++)
        dead += list_element(heap, list, last - i) == CLEARED;
    return dead < MANY_DEAD ? 0 : (int32_t)MIN(dead + MANY_DEAD, MAX_DOUBTFUL);
}

/** As far as is known. For a snapshot from before the first look, that is an estimate. */
static int32_t newest_at(const struct v8_history *history, int64_t time_ns)
{
    int32_t id = history->first.id;
    if (time_ns < history->first.time_ns)
        return id > history->doubtful ? id - history->doubtful : 0;
    for (size_t i = 0; i < MIN(history->count, V8_HISTORY_LENGTH); i++) {
        if (history->latest[i].time_ns <= time_ns)
            id = MAX(id, history->latest[i].id);
    }
    return id;
}

/** Whether no script has died, from the one with @first_id to the one at @index. */
static bool is_unbroken(const struct v8_heap *heap, uint64_t list, uint32_t index, int32_t first_id)
{
    int64_t count = (int64_t)id_at(heap, list, index) - first_id;
    if (count > MIN(index, SCRIPTS_AT_ONCE))
        return false;
    for (uint32_t i = 1; i <= count; i++) {
        if (list_element(heap, list, index - i) == CLEARED)
            return false;
    }
    return count <= 0 || id_at(heap, list, index - count) == first_id;
}

bool v8_has_been_alive(struct v8_liveness *liveness, const struct v8_heap *heap, uint64_t script,
                       uint32_t number, uint64_t shared)
{
    if (v8_element(heap, v8_field(heap, script, SCRIPT_FUNCTIONS), number) != shared)
        return false;
    uint64_t heap_address = heap_of(heap, script);
    if (!liveness->root_distance && clock_now_ns() >= liveness->next_search_ns) {
        liveness->root_distance = find_root_distance(heap, heap_address);
        liveness->next_search_ns = clock_now_ns() + SEARCH_INTERVAL_NS;
    }
    if (!liveness->root_distance)
        return false;
    uint64_t list = remote_word(heap->remote, heap_address - liveness->root_distance);
    uint32_t *index = &liveness->hints[hash_mix(0, script) % V8_SCRIPT_HINTS];
    if (!is_listed(heap, list, script, index))
        return false;

    struct v8_history *history = history_of(liveness, heap_address);
    uint32_t last = list_length(heap, list) - 1;
    while (last > *index && list_element(heap, list, last) == CLEARED && !heap->remote->failed)
        last--;
    if (!history->count)
        history->doubtful = count_doubtful(heap, list, last);
    note_newest(history, id_at(heap, list, last));
    /* A script that may be newer than the snapshot will do if it cannot have had a forerunner. */
    return is_unbroken(heap, list, *index, newest_at(history, heap->snapshot_ns));
}
