/* The memory of a made-up Go program: the type of g, the reasons to wait, and its goroutines. */
#pragma once

#include "runtime/go/census.h"
#include "runtime/go/machine.h"
#include "util/random.h"

#define MODEL_BASE UINT64_C(0xc000000000)
#define MODEL_BIAS UINT64_C(0x550000000000)
#define MODEL_FUNCTION_BYTES 0x100000 /* the first is goexit, and the rest are the program's */
#define MODEL_FUNCTIONS 8
#define MODEL_FRAME_BYTES 16 /* with the return address */
#define MODEL_DEPTH 6        /* without goexit */

/* Offsets in the memory. Each goroutine has a record and then a stack. */
enum {
    MODEL_TYPE = 0,
    MODEL_SCHED_TYPE = 120,
    MODEL_FIELDS = 128,
    MODEL_NAMES = 512,
    MODEL_REASONS = 1024,
    MODEL_SLICE = 1200,
    MODEL_LIST = 1280,
    MODEL_RECORD_BYTES = 16 * 24,
    MODEL_GOROUTINE_BYTES = MODEL_RECORD_BYTES + MODEL_DEPTH * MODEL_FRAME_BYTES + 8,
};

enum model_field {
    MODEL_STACK,
    MODEL_GUARD,
    MODEL_SCHED,
    MODEL_TOP_SP,
    MODEL_STATUS,
    MODEL_REASON,
    MODEL_ID,
    MODEL_TURNS,
};

static const char *const model_field_names[] = {
    "stack",       "stackguard0", "sched",     "stktopsp", "atomicstatus", "waitreason", "goid",
    "trackingSeq", "syscallsp",   "syscallpc", "gopc",     "startpc",      "waitsince"};
static const char *const model_reasons[] = {"", "GC assist marking", "select"};

struct go_model {
    uint8_t *memory;
    size_t size, count;
    uint64_t offsets[ARRAY_SIZE(model_field_names)];
    void (*before_read)(struct go_model *model); /* the program's turn to run; or NULL */
    void *context;
};

static inline void model_put(struct go_model *model, uint64_t offset, uint64_t value)
{
    memcpy(model->memory + offset, &value, sizeof(value));
}

static inline uint64_t model_record(const struct go_model *model, size_t goroutine)
{
    return MODEL_LIST + model->count * sizeof(uint64_t) + goroutine * MODEL_GOROUTINE_BYTES;
}

static inline void model_set(struct go_model *model, size_t goroutine, enum model_field field,
                             size_t word, uint64_t value)
{
    model_put(model, model_record(model, goroutine) + model->offsets[field] + 8 * word, value);
}

/** Every function has this frame, whose size the machine's table may count with or without a word.
 */
static inline struct go_function model_frame(void)
{
    struct go_function function = {"main.work", .frame_size = MODEL_FRAME_BYTES};
    function.frame_size -= (int32_t)go_machine.frame_of(&function).size - MODEL_FRAME_BYTES;
    return function;
}

/** Have frame @level, which may be the one beyond the last, be at the unbiased @address. */
static inline void model_set_frame(struct go_model *model, size_t goroutine, size_t level,
                                   uint64_t address)
{
    uint64_t stack = model_record(model, goroutine) + MODEL_RECORD_BYTES;
    struct go_function function = model_frame();
    uint64_t return_at = go_machine.frame_of(&function).return_at;
    if (level)
        model_put(model, stack + (level - 1) * MODEL_FRAME_BYTES + return_at, MODEL_BIAS + address);
    else
        model_set(model, goroutine, MODEL_SCHED, 1, MODEL_BIAS + address);
}

/** All but the first two fields are in any order. Go 1.18 has a @shift of 1. */
static inline void model_describe_g(struct go_model *model, uint64_t *seed, unsigned shift)
{
    size_t count = ARRAY_SIZE(model_field_names);
    model->offsets[MODEL_GUARD] = 16;
    for (size_t i = MODEL_SCHED; i < count; i++) {
        size_t other = MODEL_SCHED + random_below(seed, i - MODEL_SCHED + 1);
        model->offsets[i] = model->offsets[other];
        model->offsets[other] = 24 * i;
    }
    model_put(model, MODEL_TYPE, MODEL_RECORD_BYTES);
    model_put(model, MODEL_SCHED_TYPE, 40);
    model_put(model, MODEL_FIELDS + 24 * MODEL_SCHED + 8, MODEL_BASE + MODEL_SCHED_TYPE);
    model->memory[MODEL_TYPE + 23] = 25;
    model_put(model, MODEL_TYPE + 56, MODEL_BASE + MODEL_FIELDS);
    model_put(model, MODEL_TYPE + 64, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t name = MODEL_NAMES + 16 * i;
        model->memory[name + 1] = strlen(model_field_names[i]);
        memcpy(model->memory + name + 2, model_field_names[i], model->memory[name + 1]);
        model_put(model, MODEL_FIELDS + 24 * i, MODEL_BASE + name);
        model_put(model, MODEL_FIELDS + 24 * i + 16, model->offsets[i] << shift);
    }
}

/** It waits in a select, with every frame at the start of the program's code. */
static inline void model_add_goroutine(struct go_model *model, size_t i)
{
    uint64_t record = MODEL_BASE + model_record(model, i), stack = record + MODEL_RECORD_BYTES;
    model_put(model, MODEL_LIST + i * sizeof(uint64_t), record);
    model_set(model, i, MODEL_STACK, 0, stack);
    model_set(model, i, MODEL_STACK, 1, record + MODEL_GOROUTINE_BYTES);
    model_set(model, i, MODEL_SCHED, 0, stack);
    model_set(model, i, MODEL_SCHED, 2, record);
    model_set(model, i, MODEL_TOP_SP, 0, stack + (uint64_t)MODEL_DEPTH * MODEL_FRAME_BYTES);
    model_set(model, i, MODEL_STATUS, 0, GO_WAITING);
    model_set(model, i, MODEL_REASON, 0, 2);
    model_set(model, i, MODEL_ID, 0, i + 1);
    for (size_t level = 0; level <= MODEL_DEPTH; level++)
        model_set_frame(model, i, level, level < MODEL_DEPTH ? MODEL_FUNCTION_BYTES + 1 : 1);
}

/** The caller frees its memory. */
static inline struct go_model model_new(size_t count, uint64_t seed)
{
    struct go_model model = {.count = count};
    model.size = model_record(&model, count);
    model.memory = mem_alloc(model.size, 1);
    model_describe_g(&model, &seed, seed % 2);
    for (size_t i = 0; i < ARRAY_SIZE(model_reasons); i++) {
        uint64_t text = MODEL_REASONS + 64 + 32 * i;
        memcpy(model.memory + text, model_reasons[i], strlen(model_reasons[i]));
        model_put(&model, MODEL_REASONS + 16 * i, MODEL_BASE + text);
        model_put(&model, MODEL_REASONS + 16 * i + 8, strlen(model_reasons[i]));
    }
    model_put(&model, MODEL_SLICE, MODEL_BASE + MODEL_LIST);
    model_put(&model, MODEL_SLICE + 8, count);
    model_put(&model, MODEL_SLICE + 16, count);
    for (size_t i = 0; i < count; i++)
        model_add_goroutine(&model, i);
    return model;
}

static inline bool model_read(void *source, uint64_t address, void *buffer, size_t size)
{
    struct go_model *model = source;
    if (model->before_read)
        model->before_read(model);
    uint64_t offset = address - MODEL_BASE;
    if (offset > model->size || size > model->size - offset)
        return false;
    memcpy(buffer, model->memory + offset, size);
    return true;
}

static inline bool model_function(void *source, uint64_t address, struct go_function *function_ret)
{
    (void)source;
    uint64_t index = address / MODEL_FUNCTION_BYTES;
    *function_ret =
        (struct go_function){index ? "main.work" : "runtime.goexit", index * MODEL_FUNCTION_BYTES,
                             model_frame().frame_size, .is_outermost = !index};
    return index < MODEL_FUNCTIONS;
}

/** As the tool would with a process. False if it cannot be read. */
static inline bool model_take_census(struct go_model *model, int64_t deadline_ns,
                                     struct goroutine_census *census)
{
    const struct go_target target = {model_read, model_function, model, MODEL_BIAS};
    struct go_globals globals = {.all_gs = MODEL_BASE + MODEL_SLICE};
    if (go_census_is_wait_reasons(&target, MODEL_BASE + MODEL_REASONS))
        globals.wait_reasons = MODEL_BASE + MODEL_REASONS;
    if (!go_g_read_layout(&target, MODEL_BASE + MODEL_TYPE, &globals.layout) ||
        !go_census_is_list(&target, &globals.layout, globals.all_gs))
        return false;
    AUTO_ERROR struct error *error = go_census_take(&target, &globals, deadline_ns, census);
    return !error;
}

/** Whether @census keeps its limits, and calls no stack whole that does not end in goexit. */
static inline bool model_census_is_sound(const struct goroutine_census *census)
{
    VEC_FOREACH (group, &census->groups) {
        size_t end = group->first_call + group->depth;
        if (group->count <= 0 || end > census->calls.count)
            return false;
        if (!group->incomplete_reason &&
            (!group->depth || census->calls.items[end - 1].address >= MODEL_FUNCTION_BYTES))
            return false;
    }
    return census->calls.count <= GO_CENSUS_MAX_CALLS;
}
