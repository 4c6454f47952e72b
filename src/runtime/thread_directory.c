#include "runtime/thread_directory.h"

#include "util/clock.h"

/* A runtime's native threads are never listed, and would otherwise cause a walk at every read. */
#define MIN_REST_NS (5 * NS_PER_MS)
#define REST_PER_WALK_TIME 100

static struct error *walk(struct thread_directory *directory)
{
    int64_t start_ns = clock_now_ns();
    struct int_map objects = {0};
    struct error *error = directory->list(directory->runtime, &objects);
    /* The list can change under us, so a walk that fails does not cost us the last good one. */
    int_map_free(error ? &objects : &directory->objects);
    if (!error) {
        directory->objects = objects;
        directory->was_walked = true;
    }
    int64_t end_ns = clock_now_ns();
    directory->next_walk_ns =
        end_ns + MIN(MAX((end_ns - start_ns) * REST_PER_WALK_TIME, MIN_REST_NS), NS_PER_S);
    return error;
}

struct error *thread_directory_prepare(struct thread_directory *directory, bool thorough)
{
    if (!directory->was_walked)
        return walk(directory);
    if (thorough)
        directory->next_walk_ns = 0;
    return NULL;
}

uint64_t thread_directory_find(struct thread_directory *directory, pid_t ns_tid)
{
    uint64_t object;
    if (int_map_get(&directory->objects, (uint64_t)ns_tid, &object))
        return object;
    if (clock_now_ns() < directory->next_walk_ns)
        return 0;
    error_free(walk(directory));
    return int_map_get(&directory->objects, (uint64_t)ns_tid, &object) ? object : 0;
}

void thread_directory_forget(struct thread_directory *directory, pid_t ns_tid)
{
    int_map_remove(&directory->objects, (uint64_t)ns_tid);
}

void thread_directory_free(struct thread_directory *directory)
{
    int_map_free(&directory->objects);
}
