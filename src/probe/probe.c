#include "probe/probe.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "probe/allocator.h"
#include "probe/bpf.h"
#include "probe/guardian.h"
#include "probe/permission.h"
#include "probe/samples.h"
#include "util/clock.h"

/* The tables are kernel memory, so all but the first few processes get a quarter as much. */
#define RING_BYTES (16 * MIB)
#define BLOCK_CAPACITY 65536
#define READERS_WITH_LARGE_TABLES 2
#define SMALL_TABLE_DIVISOR 4

/** What the processes with one allocator share. */
struct allocator_users {
    bool is_planned, has_links;
    struct probe_plan plan;
    size_t readers;
    pid_list leaving; /* guardians of programs that are gone, for which nobody had to wait */
};

struct probe_reader {
    struct process *process;
    struct module *module;
    struct module_cache *cache;
    struct allocator_users *users;
    struct probe_tables tables;
    struct guardian guardian;
    struct sample_intake intake;
    int64_t footprint_bytes;
    int64_t guarded_ns; /* when the guardian was last seen alive */
    int64_t lapsed_ns;  /* since then, if it has been killed */
};

struct error *probe_check_permitted(void)
{
    return permission_check();
}

static void *new_users(struct image *image)
{
    (void)image;
    return MEM_NEW(struct allocator_users);
}

static void reap_guardians(struct allocator_users *users, int flags)
{
    for (size_t i = users->leaving.count; i--;) {
        if (TEMP_FAILURE_RETRY(waitpid(users->leaving.items[i], NULL, flags)))
            VEC_SWAP_REMOVE(&users->leaving, i);
    }
}

static void free_users(void *data)
{
    struct allocator_users *users = data;
    reap_guardians(users, 0);
    VEC_FREE(&users->leaving);
    plan_free(&users->plan);
    free(users);
}

static const struct image_extension users_extension = {new_users, free_users};

/** Stop for good. The other processes are not kept waiting for one that is gone. */
static void let_go(struct probe_reader *reader)
{
    if (reader->tables.control)
        reader->tables.control->is_active = false;
    guardian_dismiss(&reader->guardian);
    if (reader->guardian.pid &&
        (reader->process->retired || !process_find_live_thread(reader->process))) {
        VEC_PUSH(&reader->users->leaving, reader->guardian.pid);
        reader->guardian.pid = 0;
    }
    guardian_wait(&reader->guardian);
    reap_guardians(reader->users, WNOHANG);
}

static void close_reader(void *state)
{
    struct probe_reader *reader = state;
    let_go(reader);
    guardian_free(&reader->guardian);
    tables_close(&reader->tables);
    reader->users->readers--;
    module_cache_release(reader->cache, reader->module);
    free(reader);
}

static struct error *make_plan(struct allocator_users *users, const struct module *module,
                               const struct site_options *options)
{
    if (users->is_planned)
        return NULL;
    plan_free(&users->plan);
    users->has_links = bpf_has_links();
    TRY(plan_make(module->image, module->path, options->wants_live, !users->has_links,
                  &users->plan));
    users->is_planned = true;
    return NULL;
}

static struct error *identify(struct process *process, struct probe_subject *subject)
{
    AUTO_CLOSE int fd = process_open_entry(process, "ns/pid", O_RDONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) ||
        (subject->ns_pid = process_ns_tid(process, process->pid)) < 0)
        return error_errno("cannot find its pid namespace");
    subject->namespace_device = status.st_dev;
    subject->namespace_inode = status.st_ino;
    return NULL;
}

static struct error *start(struct probe_reader *reader, const struct alloc_target *target,
                           const struct site_options *options, const struct loaded_module *module)
{
    struct allocator_users *users = reader->users;
    permission_raise_memory_limit();
    TRY(make_plan(users, module->module, options));
    reader->footprint_bytes = allocator_count_absent_bytes(target->process, module, &users->plan);
    TRY(allocator_check_code(target->process, module, &users->plan));
    struct probe_subject subject = {&users->plan, &reader->tables, .bias = module->bias};
    TRY(identify(target->process, &subject));
    AUTO_CLOSE int fd = allocator_open_file(target->space, module);
    if (fd < 0)
        return error_errno("cannot open %s", module->module->path);

    size_t divisor = users->readers > READERS_WITH_LARGE_TABLES ? SMALL_TABLE_DIVISOR : 1;
    TRY(tables_open(&reader->tables, RING_BYTES / divisor,
                    BLOCK_CAPACITY / (options->wants_live ? divisor : SMALL_TABLE_DIVISOR)));
    reader->intake = intake_start(target, &reader->tables, options->wants_live, subject.ns_pid);
    const struct guardian_task task = {
        target->process,  options,
        &subject,         {fd, &image_file(module->module->image)->headers},
        users->has_links, users->readers - 1,
    };
    return guardian_start(&reader->guardian, &task);
}

static struct error *open_reader(const struct alloc_target *target,
                                 const struct site_options *options, void **reader_ret)
{
    const struct loaded_module *module;
    TRY(allocator_find(target->space, &module));
    if (!module)
        return NULL;
    struct probe_reader *reader = MEM_NEW(struct probe_reader);
    *reader = (struct probe_reader){
        .process = target->process,
        .module = module->module,
        .cache = address_space_cache(target->space),
        .users = image_extension(module->module->image, &users_extension),
        .guarded_ns = clock_now_ns(),
        .tables = PROBE_TABLES_NONE,
        .guardian = GUARDIAN_NONE,
    };
    module_retain(reader->module);
    reader->users->readers++;
    struct error *error = start(reader, target, options, module);
    if (error)
        close_reader(reader);
    else
        *reader_ret = reader;
    return error;
}

static void collect(void *state, int64_t now_ns, site_sample_list *samples)
{
    struct probe_reader *reader = state;
    intake_collect(&reader->intake, now_ns, samples);
    if (guardian_is_alive(&reader->guardian)) {
        reader->guarded_ns = now_ns;
    } else if (!reader->guardian.report->has_finished) {
        /* The probes have gone with it, so any block may have been freed since. */
        reader->lapsed_ns = MAX(now_ns - reader->guarded_ns, 1);
        reader->intake.follows_blocks = false;
    }
}

static bool list_live(void *state, int64_t now_ns, bool is_last, block_id_list *ids)
{
    (void)now_ns;
    struct probe_reader *reader = state;
    if (is_last)
        let_go(reader);
    return intake_list_live(&reader->intake, is_last, ids);
}

static bool keep_going(void *state, int64_t now_ns)
{
    (void)state, (void)now_ns;
    return true;
}

static void get_status(void *state, struct site_status *status_ret)
{
    const struct probe_reader *reader = state;
    const struct guardian_report *report = reader->guardian.report;
    *status_ret = (struct site_status){
        .follows_blocks = reader->intake.follows_blocks,
        .is_spent = report->is_spent,
        .lost_samples = (int64_t)reader->tables.control->lost_samples,
        .unfollowed_bytes = reader->intake.unfollowed_bytes + report->unfollowed_bytes,
        .lapsed_ns = reader->lapsed_ns + report->lapsed_ns,
        .probed_calls = report->calls,
        .cost_ns = report->cost_ns,
        .footprint_bytes = reader->footprint_bytes,
    };
}

const struct site_source site_source_probe = {
    "probe", open_reader, collect, list_live, keep_going, get_status, close_reader,
};
