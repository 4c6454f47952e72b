/*
 * Optimized code has deoptimization data, an array that holds its function, a list of literals and
 * a list of inlined calls. Each of those gives its function, as the number of a literal, and the
 * source position that it was called from, which may be in another inlined call.
 */
#include "runtime/v8/optimized.h"

#include "runtime/v8/machine.h"
#include "runtime/v8/positions.h"
#include "util/clock.h"

/* Indexes into the deoptimization data, from that of the function. */
enum {
    DEOPT_OPTIMIZATION_ID = -1,
    DEOPT_INLININGS = 1,
    DEOPT_EXITS_START = 2,
    DEOPT_FIRST_EXIT = 6,
};

/* Each exit has three elements, the last of which is the return address that it stands for. */
#define EXIT_ELEMENTS 3
#define EXIT_RETURN_OFFSET 2

#define WRAPPER_SHARED 8
#define BYTECODE_WRAPPER 16

#define MAX_TABLE_BYTES (1 << 20)
#define MAX_LITERALS 16384
#define MAX_INLINING_DEPTH 64
#define MAX_CACHED_BYTES (8 << 20)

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
    v8_runs runs;
    VEC(struct inlining) inlinings;
    VEC(uint32_t) locations; /* for each inlining; PROFILE_NONE until it is needed */
};

/** A unit, and all that it takes to read more of it. */
struct source {
    const struct v8_heap *heap;
    struct v8_functions *functions;
    const struct v8_code *code;
    uint64_t data;
};

static uint64_t data_element(const struct v8_heap *heap, uint64_t data, int index)
{
    return v8_element(heap, data, heap->layout.release.deopt_shared + index);
}

static uint64_t unwrap_shared(const struct v8_heap *heap, uint64_t value)
{
    int32_t type = heap->layout.types.shared;
    if (v8_type(heap, value) != type)
        value = v8_field(heap, value, WRAPPER_SHARED);
    return v8_type(heap, value) == type ? value : 0;
}

uint64_t v8_optimized_shared(const struct v8_heap *heap, const struct v8_code *code)
{
    uint64_t data = v8_field(heap, code->object, heap->layout.release.code_data);
    return unwrap_shared(heap, data_element(heap, data, 0));
}

/*
 * Code that has died still points to where its functions were, and others may be there by now. But
 * it also lists their bytecode, which a newcomer would not have.
 */
static bool name_function(const struct source *source, uint64_t shared,
                          struct v8_function *function_ret)
{
    const struct v8_heap *heap = source->heap;
    const struct v8_release *release = &heap->layout.release;
    uint64_t bytecode = v8_shared_bytecode(heap, shared);
    uint64_t wanted =
        release->literals_wrap_bytecode ? v8_field(heap, bytecode, BYTECODE_WRAPPER) : bytecode;
    uint64_t listed = v8_element(heap, source->data, release->deopt_bytecodes);
    uint32_t count = MIN(v8_length(heap, listed), MAX_LITERALS);
    for (uint32_t i = 0; i < count && wanted; i++) {
        if (v8_element(heap, listed, i) == wanted)
            return v8_functions_name(source->functions, heap, shared, bytecode, function_ret);
    }
    return false;
}

static void *copy_bytes(const struct v8_heap *heap, uint64_t array, size_t *size_ret)
{
    *size_ret = v8_length(heap, array);
    return v8_is_object(array) ? remote_copy(heap->remote, v8_address(array) + V8_ARRAY_DATA,
                                             *size_ret, MAX_TABLE_BYTES)
                               : NULL;
}

static bool read_inlinings(const struct source *source, struct v8_unit *unit)
{
    const struct v8_heap *heap = source->heap;
    size_t size;
    AUTO_FREE struct inlining *inlinings =
        copy_bytes(heap, data_element(heap, source->data, DEOPT_INLININGS), &size);
    if (!inlinings)
        return false;
    VEC_APPEND(&unit->inlinings, inlinings, size / sizeof(*inlinings));
    while (unit->locations.count < unit->inlinings.count)
        VEC_PUSH(&unit->locations, PROFILE_NONE);
    if (!unit->inlinings.count)
        return true;
    uint64_t positions = v8_field(heap, source->code->object, heap->layout.release.code_positions);
    AUTO_FREE void *table = copy_bytes(heap, positions, &size);
    return table && v8_positions_decode(table, size, &unit->runs);
}

static void unit_clear(struct v8_unit *unit)
{
    VEC_FREE(&unit->runs);
    VEC_FREE(&unit->inlinings);
    VEC_FREE(&unit->locations);
    *unit = (struct v8_unit){0};
}

static struct v8_unit *find_unit(struct v8_optimized *optimized, const struct source *source)
{
    if (optimized->bytes > MAX_CACHED_BYTES)
        v8_optimized_free(optimized);
    const struct v8_code *code = source->code;
    uint64_t index;
    if (!int_map_get(&optimized->by_start, code->start, &index)) {
        index = optimized->units.count;
        VEC_PUSH(&optimized->units, (struct v8_unit){0});
        int_map_put(&optimized->by_start, code->start, index);
        optimized->bytes += sizeof(struct v8_unit);
    }
    struct v8_unit *unit = &optimized->units.items[index];
    uint64_t id = data_element(source->heap, source->data, DEOPT_OPTIMIZATION_ID);
    if (unit->object == code->object && unit->optimization_id == id)
        return unit;

    unit_clear(unit);
    if (!read_inlinings(source, unit) ||
        !name_function(source, v8_optimized_shared(source->heap, code), &unit->function)) {
        unit_clear(unit);
        return NULL;
    }
    unit->object = code->object;
    unit->optimization_id = id;
    unit->known_since_ns = clock_now_ns();
    optimized->bytes += unit->runs.capacity * sizeof(struct v8_run) +
                        unit->inlinings.capacity * (sizeof(struct inlining) + sizeof(uint32_t));
    return unit;
}

static uint32_t name_inlining(const struct source *source, const struct v8_unit *unit,
                              int32_t number)
{
    const struct v8_heap *heap = source->heap;
    uint64_t literals = v8_element(heap, source->data, heap->layout.release.deopt_literals);
    struct profile_frame calls[MAX_INLINING_DEPTH + 1];
    size_t count = 0;
    while (number != V8_NOT_INLINED) {
        if ((size_t)number >= unit->inlinings.count || count == MAX_INLINING_DEPTH)
            return PROFILE_NONE;
        const struct inlining *inlining = &unit->inlinings.items[number];
        struct v8_function function = unit->function;
        if (inlining->literal >= 0 &&
            !name_function(source,
                           unwrap_shared(heap, v8_element(heap, literals, inlining->literal)),
                           &function))
            return PROFILE_NONE;
        calls[count++] = function.call;
        number = v8_position_inlining(inlining->called_from);
    }
    calls[count++] = unit->function.call;
    return frame_names_add(&heap->names, PROFILE_NONE, calls, count);
}

/*
 * The exits to the deoptimizer come last in the code, and have no source positions. When a frame
 * is to be deoptimized on return, its return address is replaced by that of an exit.
 */
static bool find_offset(const struct source *source, const struct v8_sighting *sighting,
                        uint32_t *offset_ret)
{
    const struct v8_heap *heap = source->heap;
    uint32_t offset = sighting->address - source->code->start;
    uint32_t exits = v8_smi(data_element(heap, source->data, DEOPT_EXITS_START));
    if (offset >= exits) {
        if (!sighting->is_return_address || source->code->kind != V8_CODE_TURBOFAN)
            return false;
        int exit = (int)((offset - exits) / v8_machine.deopt_exit_bytes);
        offset = v8_smi(data_element(heap, source->data,
                                     DEOPT_FIRST_EXIT + EXIT_ELEMENTS * exit + EXIT_RETURN_OFFSET));
    }
    *offset_ret = offset - sighting->is_return_address;
    return *offset_ret < exits;
}

/** PROFILE_NONE if there is no telling which inlined calls were under way. */
static uint32_t find_location(const struct source *source, struct v8_unit *unit,
                              const struct v8_sighting *sighting)
{
    uint32_t offset = 0;
    if (unit->inlinings.count && !find_offset(source, sighting, &offset))
        return PROFILE_NONE;
    int32_t number = v8_runs_find(&unit->runs, offset);
    if (number == V8_NOT_INLINED)
        return unit->function.location;
    if ((size_t)number >= unit->locations.count)
        return PROFILE_NONE;
    uint32_t *location = &unit->locations.items[number];
    if (*location == PROFILE_NONE)
        *location = name_inlining(source, unit, number);
    return *location;
}

bool v8_optimized_name(struct v8_optimized *optimized, struct v8_functions *functions,
                       const struct v8_heap *heap, const struct v8_code *code,
                       const struct v8_sighting *sighting, step_locations *locations)
{
    struct source source = {heap, functions, code,
                            v8_field(heap, code->object, heap->layout.release.code_data)};
    struct v8_unit *unit = find_unit(optimized, &source);
    if (!unit)
        return false;
    if (sighting->time_ns < unit->known_since_ns) {
        if (!sighting->shared || sighting->shared != v8_optimized_shared(heap, code))
            return false;
        unit->known_since_ns = sighting->time_ns;
    }
    uint32_t location = find_location(&source, unit, sighting);
    if (location == PROFILE_NONE) {
        VEC_PUSH(locations, frame_names_unknown(&heap->names));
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
