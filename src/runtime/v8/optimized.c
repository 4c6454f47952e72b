/*
 * TurboFan gives each instruction a source position, which names one of the code's inlined calls.
 * Each of those has a function, and the position that it was called from, which may be in another.
 * For Maglev, see maglev.h.
 *
 * The exits to the deoptimizer come last in the code. When a frame is to be deoptimized on return,
 * its return address is replaced by that of an exit. An exit's own call, whose callee makes no
 * frame, leaves the address of the next exit instead.
 */
#include "runtime/v8/optimized.h"

#include "runtime/v8/machine.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"
#include "util/clock.h"

#define MAX_TABLE_BYTES MIB
#define MAX_CALLS 64
#define MAX_CACHED_BYTES (8 * MIB)
#define CACHED_LOCATION_BYTES 64

/** As V8 lays it out. */
struct inlining {
    uint64_t called_from;
    int32_t literal; /* negative for the code's own function */
    int32_t padding;
};

/** What is known of one piece of optimized code. */
struct v8_unit {
    uint64_t object, optimization_id;
    int64_t known_since_ns; /* it has been in its place from then on */
    struct v8_function function;
    VEC(struct inlining) inlinings;
    v8_runs runs;
    struct int_map locations; /* by inlining, or for Maglev by offset */
};

static void *copy_bytes(const struct v8_heap *heap, uint64_t array, size_t *size_ret)
{
    *size_ret = v8_length(heap, array);
    return v8_is_object(array) ? remote_copy(heap->remote, v8_address(array) + V8_ARRAY_DATA,
                                             *size_ret, MAX_TABLE_BYTES)
                               : NULL;
}

static bool read_inlinings(const struct v8_deopt_data *data, struct v8_unit *unit)
{
    const struct v8_heap *heap = data->heap;
    size_t size;
    AUTO_FREE struct inlining *inlinings =
        copy_bytes(heap, v8_deopt_element(data, V8_DEOPT_INLININGS), &size);
    if (!inlinings)
        return false;
    VEC_APPEND(&unit->inlinings, inlinings, size / sizeof(*inlinings));
    if (!unit->inlinings.count || data->code->kind == V8_CODE_MAGLEV)
        return true;
    uint64_t positions = v8_field(heap, data->code->object, heap->layout.release.code_positions);
    AUTO_FREE void *table = copy_bytes(heap, positions, &size);
    return table && v8_positions_decode(table, size, &unit->runs);
}

static void unit_clear(struct v8_unit *unit)
{
    VEC_FREE(&unit->inlinings);
    VEC_FREE(&unit->runs);
    int_map_free(&unit->locations);
    *unit = (struct v8_unit){0};
}

static struct v8_unit *find_unit(struct v8_optimized *optimized, const struct v8_deopt_data *data)
{
    if (optimized->bytes > MAX_CACHED_BYTES)
        v8_optimized_free(optimized);
    const struct v8_code *code = data->code;
    uint64_t index;
    if (!int_map_get(&optimized->by_start, code->start, &index)) {
        index = optimized->units.count;
        VEC_PUSH(&optimized->units, (struct v8_unit){0});
        int_map_put(&optimized->by_start, code->start, index);
        optimized->bytes += sizeof(struct v8_unit);
    }
    struct v8_unit *unit = &optimized->units.items[index];
    uint64_t id = v8_deopt_element(data, V8_DEOPT_OPTIMIZATION_ID);
    if (unit->object == code->object && unit->optimization_id == id)
        return unit;

    unit_clear(unit);
    if (!read_inlinings(data, unit) ||
        !v8_deopt_name(data, optimized->functions, v8_deopt_shared(data), &unit->function)) {
        unit_clear(unit);
        return NULL;
    }
    unit->object = code->object;
    unit->optimization_id = id;
    unit->known_since_ns = clock_now_ns();
    optimized->bytes += unit->runs.capacity * sizeof(struct v8_run) +
                        unit->inlinings.capacity * sizeof(struct inlining);
    return unit;
}

/** One frame that is being named. Each function below gives PROFILE_NONE if it cannot tell. */
struct naming {
    struct v8_optimized *optimized;
    const struct v8_deopt_data *data;
    struct v8_unit *unit;
    struct profile_frame calls[MAX_CALLS]; /* the inlined ones, innermost first */
    size_t count;
};

static bool add_call(struct naming *naming, int32_t literal)
{
    struct v8_function function = naming->unit->function;
    if (naming->count == MAX_CALLS - 1 ||
        (literal >= 0 && !v8_deopt_name(naming->data, naming->optimized->functions,
                                        v8_deopt_literal_shared(naming->data, literal), &function)))
        return false;
    naming->calls[naming->count++] = function.call;
    return true;
}

static uint32_t keep_location(struct naming *naming, uint32_t key)
{
    naming->calls[naming->count++] = naming->unit->function.call;
    uint32_t location =
        frame_names_add(&naming->data->heap->names, PROFILE_NONE, naming->calls, naming->count);
    int_map_put(&naming->unit->locations, key, location);
    naming->optimized->bytes += CACHED_LOCATION_BYTES;
    return location;
}

static uint32_t locate_in_turbofan(struct naming *naming, uint32_t offset)
{
    const struct v8_unit *unit = naming->unit;
    int32_t innermost = v8_runs_find(&unit->runs, offset);
    uint64_t location;
    if (int_map_get(&unit->locations, (uint32_t)innermost, &location))
        return location;
    for (int32_t number = innermost; number != V8_NOT_INLINED;) {
        if ((size_t)number >= unit->inlinings.count ||
            !add_call(naming, unit->inlinings.items[number].literal))
            return PROFILE_NONE;
        number = v8_position_inlining(unit->inlinings.items[number].called_from);
    }
    return keep_location(naming, innermost);
}

static bool add_translated_calls(struct naming *naming, uint32_t exit)
{
    const struct v8_deopt_data *data = naming->data;
    size_t size;
    AUTO_FREE void *table = copy_bytes(data->heap, v8_deopt_translations(data), &size);
    uint32_t literals[MAX_CALLS], start = v8_deopt_exit(data, exit, V8_EXIT_TRANSLATION);
    size_t count = table ? v8_translation_read(table, size, start, literals, MAX_CALLS) : 0;
    if (!count || v8_deopt_literal_shared(data, literals[0]) != v8_deopt_shared(data))
        return false;
    while (--count) {
        if (literals[count] > INT32_MAX || !add_call(naming, (int32_t)literals[count]))
            return false;
    }
    return true;
}

static uint32_t locate_in_maglev(struct naming *naming, uint32_t return_offset)
{
    const struct v8_heap *heap = naming->data->heap;
    const struct v8_code *code = naming->data->code;
    uint64_t location;
    if (int_map_get(&naming->unit->locations, return_offset, &location))
        return location;
    if (!heap->layout.release.has_known_translations)
        return PROFILE_NONE;
    /* The safepoints are the first of the tables that follow the instructions. */
    uint32_t size = v8_int32(heap, code->object, heap->layout.release.code_size + sizeof(int32_t));
    AUTO_FREE void *table =
        remote_copy(heap->remote, code->start + code->size, size, MAX_TABLE_BYTES);
    int32_t exit;
    if (!table || !v8_safepoints_find(table, size, return_offset, &exit) ||
        (exit != V8_NO_EXIT && !add_translated_calls(naming, exit)))
        return PROFILE_NONE;
    return keep_location(naming, return_offset);
}

static uint32_t locate(struct naming *naming, const struct v8_sighting *sighting)
{
    const struct v8_deopt_data *data = naming->data;
    bool is_maglev = data->code->kind == V8_CODE_MAGLEV;
    if (!naming->unit->inlinings.count || (is_maglev && !sighting->is_return_address))
        return naming->unit->function.location;
    uint32_t offset = sighting->address - data->code->start;
    uint32_t exits = v8_smi(v8_deopt_element(data, V8_DEOPT_EXITS_START));
    if (offset >= exits && !sighting->callee_had_frame)
        return PROFILE_NONE;
    if (is_maglev)
        return locate_in_maglev(naming, offset);
    if (offset >= exits)
        offset = v8_deopt_exit(data, (offset - exits) / v8_machine.deopt_exit_bytes,
                               V8_EXIT_RETURN_OFFSET);
    offset -= sighting->is_return_address;
    return offset < exits ? locate_in_turbofan(naming, offset) : PROFILE_NONE;
}

bool v8_optimized_name(struct v8_optimized *optimized, const struct v8_deopt_data *data,
                       const struct v8_sighting *sighting, step_locations *locations)
{
    struct v8_unit *unit = find_unit(optimized, data);
    if (!unit)
        return false;
    if (data->heap->snapshot_ns < unit->known_since_ns) {
        if (!sighting->shared || sighting->shared != v8_deopt_shared(data))
            return false;
        unit->known_since_ns = data->heap->snapshot_ns;
    }
    uint32_t location = locate(&(struct naming){optimized, data, .unit = unit}, sighting);
    if (location == PROFILE_NONE) {
        VEC_PUSH(locations, frame_names_unknown(&data->heap->names));
        location = unit->function.location;
    }
    VEC_PUSH(locations, location);
    return true;
}

void v8_optimized_free(struct v8_optimized *optimized)
{
    VEC_FOREACH (unit, &optimized->units)
        unit_clear(unit);
    VEC_FREE(&optimized->units);
    int_map_free(&optimized->by_start);
    optimized->bytes = 0;
}
