/*
 * Saves snapshots of a process, and walks them later with no process at all:
 *
 *     replay save PID FILE
 *     replay walk FILE [BYTES]    keeping only so many bytes of each stack
 *
 * A walk prints a line of JSON for each snapshot. The file holds structs as they are in memory, and
 * the paths of the binaries, so it is for the build and the machine that wrote it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "recorder/planner.h"
#include "sampler/sampler.h"
#include "symbolize/symbolizer.h"
#include "target.h"
#include "unwind/unwinder.h"
#include "util/clock.h"

#define FREQUENCY_HZ 200
#define DURATION_NS (300 * NS_PER_MS)

struct saved_module {
    char path[PATH_MAX];
    uint64_t start, end, bias;
};

struct saved_snapshot {
    char thread[PROC_NAME_SIZE];
    struct snapshot snapshot;
    size_t part_bytes; /* which follow */
};

static void put(FILE *file, const void *bytes, size_t size)
{
    REQUIRE(fwrite(bytes, 1, size, file) == size);
}

static bool get(FILE *file, void *buffer, size_t size)
{
    return fread(buffer, 1, size, file) == size;
}

/** Returns the plan that a recording of @pid would begin with. */
static struct capture_plan save_modules(FILE *file, pid_t pid)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    REQUIRE(!process_open(pid, &process));
    struct module_cache *cache = module_cache_new(NULL);
    struct address_space *space = address_space_new(&process, cache);
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count);
    put(file, &count, sizeof(count));
    for (size_t i = 0; i < count; i++) {
        struct saved_module saved = {"", loaded[i].start, loaded[i].end, loaded[i].bias};
        snprintf(saved.path, sizeof(saved.path), "%s", loaded[i].module->path);
        put(file, &saved, sizeof(saved));
    }
    struct planner planner = {0};
    struct runtime_list runtimes = runtimes_in_space(space);
    planner_set_runtimes(&planner, &runtimes, space, NULL);
    address_space_free(space);
    module_cache_free(cache);
    return planner.plan;
}

static void save_snapshot(FILE *file, const struct thread_event *event)
{
    struct saved_snapshot saved = {.snapshot = event->snapshot};
    memcpy(saved.thread, event->name, sizeof(saved.thread));
    struct iovec parts[SNAPSHOT_MAX_PARTS];
    size_t count = snapshot_list_parts(&event->snapshot, parts);
    for (size_t i = 0; i < count; i++)
        saved.part_bytes += parts[i].iov_len;
    put(file, &saved, sizeof(saved));
    for (size_t i = 0; i < count; i++)
        put(file, parts[i].iov_base, parts[i].iov_len);
}

static void save(FILE *file, pid_t pid)
{
    struct sampler_options options = {.frequency_hz = FREQUENCY_HZ, .duration_ns = DURATION_NS};
    struct sampler *sampler;
    REQUIRE(!sampler_new(&options, &sampler));
    sampler_request(sampler, (struct request){REQUEST_PROCESS, .pid = pid});
    sampler_request(sampler, (struct request){REQUEST_PLAN, pid, 0, FIRST_PROGRAM_SERIAL,
                                              save_modules(file, pid)});
    sampler_request(sampler, (struct request){.type = REQUEST_START});
    for (struct event event = {0}; event.type != EVENT_END;) {
        if (!sampler_next(sampler, &event))
            REQUIRE(sampler_receive(sampler, NS_PER_S));
        else if (event.type == EVENT_THREAD && event.thread.snapshot.range_count)
            save_snapshot(file, &event.thread);
    }
    sampler_free(sampler);
}

struct replayed_module {
    struct saved_module saved;
    struct image *image; /* NULL for the vDSO */
    struct rule_table *rules;
    struct symbolizer *symbolizer;
};

typedef VEC(struct replayed_module) module_list;

static bool locate(void *opaque, uint64_t address, struct code_region *region_ret)
{
    const module_list *modules = opaque;
    VEC_FOREACH (module, modules) {
        if (address >= module->saved.start && address < module->saved.end) {
            *region_ret = (struct code_region){FRAME_NATIVE, false, module - modules->items,
                                               module->rules, module->saved.bias};
            return true;
        }
    }
    return false;
}

static size_t read_no_code(void *source, uint64_t address, void *buffer, size_t size)
{
    (void)source, (void)address, (void)buffer, (void)size;
    return 0;
}

static void load_modules(FILE *file, module_list *modules)
{
    size_t count;
    REQUIRE(get(file, &count, sizeof(count)));
    while (count--) {
        struct replayed_module *module = VEC_PUSH(modules, (struct replayed_module){0});
        REQUIRE(get(file, &module->saved, sizeof(module->saved)));
        int fd = open(module->saved.path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        REQUIRE(!image_open(fd, &module->image));
        module->rules = runtime_rule_table_new(module->image);
        module->symbolizer = symbolizer_new(module->image);
    }
}

/** The function that the others at @frame are inlined into, or "". */
static const char *name_of(struct catalog *catalog, const module_list *modules,
                           const struct frame *frame)
{
    const struct replayed_module *module = &modules->items[frame->module];
    if (frame->kind != FRAME_NATIVE || !module->image)
        return "";
    uint32_t index = catalog_locate(catalog, frame->module, frame->address - module->saved.bias,
                                    frame->is_return_address);
    const struct profile_location *location = &catalog->locations.items[index];
    if (!location->frame_count)
        symbolizer_name(module->symbolizer, catalog, index);
    if (!location->frame_count)
        return "";
    return catalog->frames.items[location->first_frame + location->frame_count - 1].function ?: "";
}

static void print_walk(struct catalog *catalog, const module_list *modules,
                       const struct saved_snapshot *saved, const struct walk *walk)
{
    const struct finding *reason = walk_end_reason(walk->end);
    printf("{\"thread\": \"%s\", \"end\": \"%s\", \"extras\": %zu, \"frames\": [", saved->thread,
           reason ? finding_kind_name(reason->kind) : "complete", saved->snapshot.extra_count);
    VEC_FOREACH (frame, &walk->frames)
        printf("%s{\"function\": \"%s\", \"sp\": %" PRIu64 "}",
               frame == walk->frames.items ? "" : ", ", name_of(catalog, modules, frame),
               frame->sp);
    puts("]}");
}

static void walk(FILE *file, size_t max_stack_bytes)
{
    AUTO_VEC module_list modules = {0};
    load_modules(file, &modules);
    struct catalog *catalog = catalog_new();
    AUTO(unwinder_freep) struct unwinder *unwinder = unwinder_new();
    struct code_map map = {1, locate, .code = {read_no_code, &modules}};
    for (struct saved_snapshot saved; get(file, &saved, sizeof(saved));) {
        AUTO_FREE unsigned char *parts = mem_alloc(saved.part_bytes + 1, 1);
        REQUIRE(get(file, parts, saved.part_bytes));
        snapshot_attach_parts(&saved.snapshot, parts);
        for (size_t i = 0; i < saved.snapshot.range_count; i++)
            saved.snapshot.ranges[i].size = MIN(saved.snapshot.ranges[i].size, max_stack_bytes);
        print_walk(catalog, &modules, &saved, unwinder_walk(unwinder, &map, &saved.snapshot));
    }
    catalog_release(catalog);
    VEC_FOREACH (module, &modules) {
        symbolizer_free(module->symbolizer);
        rule_table_free(module->rules);
        image_free(module->image);
    }
}

int main(int argc, char **argv)
{
    bool saves = argc == 4 && strcmp(argv[1], "save") == 0;
    REQUIRE(saves || (argc >= 3 && strcmp(argv[1], "walk") == 0));
    FILE *file = saves ? fopen(argv[3], "wbe") : fopen(argv[2], "rbe");
    REQUIRE(file);
    if (saves)
        save(file, (pid_t)strtol(argv[2], NULL, 10));
    else
        walk(file, argc > 3 ? strtoul(argv[3], NULL, 10) : SIZE_MAX);
    return fclose(file) != 0;
}
