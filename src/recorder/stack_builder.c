#include "recorder/stack_builder.h"

#include "recorder/kernel_frames.h"
#include "runtime/table.h"
#include "symbolize/namer.h"
#include "unwind/unwinder.h"
#include "util/clock.h"
#include "util/text.h"

/** What the builder keeps for a module that a walk has met. */
struct met_module {
    struct module *module;
    struct rule_table *rules; /* NULL without an image */
    uint32_t catalog_index;   /* PROFILE_NONE until it is in a stack */
};

struct stack_builder {
    struct stream *stream;
    struct module_cache *cache;
    struct unwinder *unwinder;
    struct namer *namer;
    struct kernel_frames *kernel;
    VEC(struct met_module) met;  /* by module id, with gaps */
    struct int_map jit_modules;  /* in the catalog, by address_space_id() */
    location_list locations;     /* of the stack being built */
    struct address_space *space; /* of the snapshot being walked */
    struct readers *readers;     /* likewise, or NULL if none is ready */
    frame_list interleaved;
};

struct stack_builder *stack_builder_new(struct stream *stream, struct module_cache *cache)
{
    struct stack_builder *builder = MEM_NEW(struct stack_builder);
    builder->stream = stream;
    builder->cache = cache;
    builder->unwinder = unwinder_new();
    builder->namer = namer_new(stream->catalog, module_cache_search(cache));
    builder->kernel = kernel_frames_new(stream, "/proc/kallsyms");
    return builder;
}

void stack_builder_free(struct stack_builder *builder)
{
    if (!builder)
        return;
    VEC_FOREACH (met, &builder->met)
        rule_table_free(met->rules);
    VEC_FREE(&builder->met);
    int_map_free(&builder->jit_modules);
    VEC_FREE(&builder->locations);
    VEC_FREE(&builder->interleaved);
    unwinder_free(builder->unwinder);
    namer_free(builder->namer);
    kernel_frames_free(builder->kernel);
    free(builder);
}

static struct met_module *meet(struct stack_builder *builder, struct module *module)
{
    while (builder->met.count <= module->id)
        VEC_PUSH(&builder->met, (struct met_module){.catalog_index = PROFILE_NONE});
    struct met_module *met = &builder->met.items[module->id];
    if (!met->module) {
        module_retain(module);
        met->module = module;
        met->rules = module->image ? runtime_rule_table_new(module->image) : NULL;
    }
    return met;
}

/** V8 maps a part of its own binary again, beside the code that it compiles. */
static bool is_second_mapping(const struct address_space *space, const struct mapping *mapping)
{
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        const struct mapping *first = maps_find(address_space_maps(space), loaded[i].start);
        if (first && first->inode == mapping->inode && first->device == mapping->device)
            return true;
    }
    return false;
}

static bool locate_code(void *opaque, uint64_t address, struct code_region *region_ret)
{
    struct stack_builder *builder = opaque;
    const struct mapping *mapping = maps_find(address_space_maps(builder->space), address);
    /* The kernel steps through a probed instruction in a page of its own, which is no JIT code. */
    if (!mapping || !mapping->executable || strcmp(mapping->path, "[uprobes]") == 0)
        return false;
    const struct loaded_module *loaded = address_space_find(builder->space, address);
    if (!loaded) {
        const struct runtime *runtime = runtime_that_jits(builder->space);
        *region_ret = (struct code_region){.kind = FRAME_JIT,
                                           .may_omit_frame_pointer =
                                               runtime && runtime->jit->may_omit_frame_pointer};
        /* A library that the loader was still mapping when we read them is no JIT code. */
        const char *name = text_base_name(mapping->path);
        return (!text_ends_with(name, ".so") && !strstr(name, ".so.")) ||
               is_second_mapping(builder->space, mapping);
    }
    size_t count;
    uint32_t index = loaded - address_space_modules(builder->space, &count);
    *region_ret = (struct code_region){FRAME_NATIVE, false, index,
                                       meet(builder, loaded->module)->rules, loaded->bias};
    return true;
}

static size_t read_code(void *opaque, uint64_t address, void *buffer, size_t size)
{
    const struct stack_builder *builder = opaque;
    return process_read_some(address_space_process(builder->space), address, buffer, size);
}

static const struct walk *walk_once(struct stack_builder *builder, const struct snapshot *snapshot)
{
    struct code_map map = {address_space_version(builder->space),
                           locate_code,
                           {read_code, builder},
                           builder->readers ? readers_step : NULL,
                           builder->readers};
    return unwinder_walk(builder->unwinder, &map, snapshot);
}

/** Whether the modules of @walk are all still in their places. If not, the layout is new. */
static bool confirm_modules(struct address_space *space, const struct walk *walk, int64_t time_ns)
{
    uint64_t version = address_space_version(space);
    uint32_t last = UINT32_MAX;
    VEC_FOREACH (frame, &walk->frames) {
        if (frame->kind != FRAME_NATIVE || frame->module == last)
            continue;
        last = frame->module;
        address_space_confirm(space, last, time_ns);
        if (address_space_version(space) != version)
            return false;
    }
    return true;
}

static const struct walk *walk_current_layout(struct stack_builder *builder,
                                              const struct snapshot *snapshot, int64_t time_ns)
{
    const struct walk *walk = walk_once(builder, snapshot);
    if ((walk->met_unknown_code && address_space_catch_up(builder->space, time_ns)) ||
        !confirm_modules(builder->space, walk, time_ns))
        walk = walk_once(builder, snapshot);
    return walk;
}

static uint32_t list_module(struct stack_builder *builder, struct module *module)
{
    struct met_module *met = meet(builder, module);
    if (met->catalog_index == PROFILE_NONE) {
        struct profile_module listed = {module->path, module->build_id,
                                        file_origin_name(module->origin), module->alias};
        met->catalog_index = catalog_add_module(builder->stream->catalog, &listed);
        namer_add_module(builder->namer, met->catalog_index, module);
    }
    return met->catalog_index;
}

/** One module stands for all the code of a process that is outside its binaries. */
static uint32_t list_jit_code(struct stack_builder *builder)
{
    uint64_t id = address_space_id(builder->space), index;
    if (!int_map_get(&builder->jit_modules, id, &index)) {
        AUTO_FREE char *path = mem_printf("[jit:%d]", address_space_process(builder->space)->pid);
        index =
            catalog_add_module(builder->stream->catalog, &(struct profile_module){.path = path});
        namer_add_jit_code(builder->namer, index, perf_map_file_new(builder->space));
        int_map_put(&builder->jit_modules, id, index);
    }
    return index;
}

/** What turns the address of a frame into a location. */
struct frame_home {
    uint32_t module; /* in the catalog, or PROFILE_NONE */
    uint64_t bias;
    bool is_in_doubt; /* and so are all its callers */
};

static struct frame_home find_home(struct stack_builder *builder, const struct frame *frame,
                                   int64_t time_ns)
{
    if (frame->kind == FRAME_JIT)
        return (struct frame_home){.module = list_jit_code(builder)};
    if (frame->kind == FRAME_UNKNOWN)
        return (struct frame_home){.module = PROFILE_NONE};
    if (!address_space_was_loaded(builder->space, frame->module, time_ns))
        return (struct frame_home){PROFILE_NONE, .is_in_doubt = true};
    size_t count;
    const struct loaded_module *loaded =
        &address_space_modules(builder->space, &count)[frame->module];
    return (struct frame_home){list_module(builder, loaded->module), loaded->bias, false};
}

/** Until it has a name, JIT code is told apart by its function or else its mapping. */
static void group_jit_code(struct stack_builder *builder, const struct frame *frame, uint32_t index)
{
    struct profile_location *location = &builder->stream->catalog->locations.items[index];
    if (frame->into_function) {
        location->function_start = frame->address - (frame->into_function - 1);
    } else if (!location->function_start) {
        const struct mapping *mapping = maps_find(address_space_maps(builder->space),
                                                  frame->address - frame->is_return_address);
        location->function_start = mapping ? mapping->start : 0;
    }
}

/** Add to `locations`. False if they end early, at a frame whose module is in doubt. */
static bool locate_frames(struct stack_builder *builder, const frame_list *frames, int64_t time_ns)
{
    struct frame_home home = {0};
    VEC_FOREACH (frame, frames) {
        if (frame->kind == FRAME_RUNTIME) {
            VEC_PUSH(&builder->locations, frame->location);
            continue;
        }
        if (frame == frames->items || frame->kind != frame[-1].kind ||
            frame->module != frame[-1].module)
            home = find_home(builder, frame, time_ns);
        uint32_t location = catalog_locate(builder->stream->catalog, home.module,
                                           frame->address - home.bias, frame->is_return_address);
        VEC_PUSH(&builder->locations, location);
        if (frame->kind == FRAME_JIT)
            group_jit_code(builder, frame, location);
        if (home.is_in_doubt)
            return false;
    }
    return true;
}

static const frame_list *interleave(struct stack_builder *builder, const struct snapshot *snapshot,
                                    const struct walk *walk)
{
    if (!builder->readers)
        return &walk->frames;
    builder->interleaved.count = 0;
    VEC_APPEND(&builder->interleaved, walk->frames.items, walk->frames.count);
    readers_interleave(builder->readers, snapshot, walk, &builder->interleaved);
    return &builder->interleaved;
}

/** The stack of `locations`, of which the caller is a user. */
static struct sample_stack *make_stack(struct stack_builder *builder, const struct finding *reason)
{
    struct sample_stack *stack = stack_pool_get(&builder->stream->stacks, builder->locations.items,
                                                builder->locations.count, reason);
    const struct profile_location *all = builder->stream->catalog->locations.items;
    for (size_t i = 0; builder->readers && stack->users == 1 && i < stack->depth; i++)
        stack->has_unknown_frames |= location_is_unknown_managed(&all[stack->locations[i]]);
    return stack;
}

struct built_stack stack_builder_add(struct stack_builder *builder, struct address_space *space,
                                     struct readers *readers, const struct snapshot *snapshot)
{
    int64_t time_ns = snapshot->time_ns ? snapshot->time_ns : clock_now_ns();
    builder->space = space;
    builder->readers = readers_are_ready(readers) ? readers : NULL;
    if (builder->readers)
        readers_begin_snapshot(readers);
    const struct walk *walk = walk_current_layout(builder, snapshot, time_ns);

    if (walk->frames.count && walk->frames.items[0].kind == FRAME_NATIVE)
        address_space_witness(space, walk->frames.items[0].address, snapshot->code_inode, time_ns);

    static const struct finding unmapped = {.kind = FINDING_STACK_NO_MAPPINGS};
    static const struct finding replaced = {.kind = FINDING_STACK_LIBRARY_REPLACED};
    static const struct finding beyond_clock = {.kind = FINDING_STACK_BEYOND_CLOCK};
    const struct finding *reason = walk_end_reason(walk->end);
    if (snapshot->is_from_clock && walk->end == WALK_NEEDS_BYTES)
        reason = &beyond_clock;
    if (!address_space_maps(space)->mappings.count)
        reason = &unmapped;
    builder->locations.count = 0;
    kernel_frames_append(builder->kernel, snapshot, &builder->locations);
    if (!locate_frames(builder, interleave(builder, snapshot, walk), time_ns))
        reason = &replaced;
    return (struct built_stack){
        .stack = make_stack(builder, reason),
        .needs_registers = walk->end == WALK_NEEDS_REGISTER,
        .needs_bytes = walk->end == WALK_NEEDS_BYTES,
        .needs_other_stack = walk->end == WALK_LEFT_STACK,
        .used_bytes = walk->used_bytes,
        .used_ranges = walk->used_ranges,
        .missing_address = walk->missing_address,
    };
}

struct sample_stack *stack_builder_add_calls(struct stack_builder *builder,
                                             struct address_space *space, const uint64_t *addresses,
                                             size_t count, bool is_cut)
{
    static const struct finding cut = {.kind = FINDING_STACK_CUT_BY_RUNTIME};
    builder->readers = NULL;
    builder->locations.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct loaded_module *loaded = address_space_find(space, addresses[i] - 1);
        VEC_PUSH(&builder->locations,
                 catalog_locate(builder->stream->catalog,
                                loaded ? list_module(builder, loaded->module) : PROFILE_NONE,
                                addresses[i] - (loaded ? loaded->bias : 0), true));
    }
    return make_stack(builder, is_cut ? &cut : NULL);
}

uint32_t stack_builder_locate(struct stack_builder *builder, struct module *module,
                              uint64_t address, bool is_return_address)
{
    return catalog_locate(builder->stream->catalog, list_module(builder, module), address,
                          is_return_address);
}

static size_t kernel_depth(const struct stack_builder *builder, const struct sample_stack *stack)
{
    return catalog_kernel_depth(builder->stream->catalog, stack->locations, stack->depth);
}

/** The kernel frames in `locations`, called from the user frames of @caller. */
static struct sample_stack *join(struct stack_builder *builder, const struct sample_stack *caller)
{
    size_t skipped = kernel_depth(builder, caller);
    VEC_APPEND(&builder->locations, caller->locations + skipped, caller->depth - skipped);
    return make_stack(builder, caller->incomplete_reason);
}

struct sample_stack *stack_builder_amend(struct stack_builder *builder, struct sample_stack *walked,
                                         const struct sample_stack *replaced,
                                         const struct snapshot *snapshot)
{
    if (!replaced)
        return walked;
    builder->locations.count = 0;
    if (!walked) {
        kernel_frames_append(builder->kernel, snapshot, &builder->locations);
        return builder->locations.count ? join(builder, replaced) : NULL;
    }
    /* The kernel frames still hold only if the thread is at the same instruction. */
    size_t depth = kernel_depth(builder, replaced);
    if (!depth || depth == replaced->depth || !walked->depth ||
        walked->locations[0] != replaced->locations[depth])
        return walked;
    VEC_APPEND(&builder->locations, replaced->locations, depth);
    struct sample_stack *joined = join(builder, walked);
    stack_pool_release(&builder->stream->stacks, walked);
    return joined;
}

void stack_builder_name(struct stack_builder *builder)
{
    namer_run(builder->namer);
}

void stack_builder_leave(struct stack_builder *builder, const struct address_space *space)
{
    uint64_t id = address_space_id(space), index;
    if (int_map_get(&builder->jit_modules, id, &index))
        namer_close_jit_code(builder->namer, index);
    int_map_remove(&builder->jit_modules, id);
}

void stack_builder_warn(struct stack_builder *builder, struct profile *const *periods, size_t count,
                        struct profile *profile)
{
    namer_forget_gaps(builder->namer);
    for (size_t i = 0; i < count; i++)
        namer_count_gaps(builder->namer, periods[i]);
    namer_warn(builder->namer, profile);
}

void stack_builder_end_period(struct stack_builder *builder, const struct profile *profile)
{
    namer_run(builder->namer);
    namer_count_gaps(builder->namer, profile);
}

void stack_builder_finish(struct stack_builder *builder, struct profile *profile)
{
    namer_finish(builder->namer, profile);
    namer_count_gaps(builder->namer, profile);
    namer_warn(builder->namer, profile);
    size_t count;
    struct module *const *modules = module_cache_modules(builder->cache, &count);
    for (size_t i = 0; i < count; i++)
        list_module(builder, modules[i]);
}
