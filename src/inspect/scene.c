#include "inspect/scene.h"

#include "util/descriptors.h"

#define MAX_BYSTANDERS 256

struct bystander {
    struct process process;
    struct inspection_cache cache;
    struct inspection inspection;
};

struct inspection *scene_add(struct scene *scene, struct inspection_subject subject)
{
    struct inspection *inspection = MEM_NEW(struct inspection);
    *inspection = (struct inspection){&scene->context, .subject = subject};
    int_map_put(&scene->by_pid, subject.process->pid, (uintptr_t)inspection);
    return *VEC_PUSH(&scene->chosen, inspection);
}

struct inspection *scene_find(struct scene *scene, pid_t pid)
{
    struct inspection *known = int_map_pointer(&scene->by_pid, pid);
    if (known || scene->bystanders.count >= MAX_BYSTANDERS || !descriptors_take_if_plenty())
        return known;
    struct process process;
    AUTO_ERROR struct error *error = process_open(pid, &process);
    if (error) {
        descriptors_give_back();
        return NULL;
    }
    struct bystander *added = *VEC_PUSH(&scene->bystanders, MEM_NEW(struct bystander));
    added->process = process;
    added->inspection.context = &scene->context;
    added->inspection.subject = (struct inspection_subject){
        &added->process, process_ns_tid(&process, pid), &added->cache, .entry = PROFILE_NONE};
    int_map_put(&scene->by_pid, pid, (uintptr_t)&added->inspection);
    return &added->inspection;
}

bool scene_descends_from_chosen(const struct scene *scene, const struct inspection *inspection)
{
    pid_t pid = inspection_process(inspection)->pid;
    for (int depth = 0; pid && depth < MAX_BYSTANDERS; depth++) {
        const struct inspection *known = int_map_pointer(&scene->by_pid, pid);
        if (known && known->subject.space)
            return true;
        struct proc_stat stat;
        pid = process_read_stat_of(pid, &stat) ? stat.parent : 0;
    }
    return false;
}

void scene_free(struct scene *scene)
{
    VEC_FOREACH (inspection, &scene->chosen) {
        inspection_free(*inspection);
        free(*inspection);
    }
    VEC_FOREACH (each, &scene->bystanders) {
        inspection_free(&(*each)->inspection);
        inspection_cache_free(&(*each)->cache);
        process_close(&(*each)->process);
        descriptors_give_back();
        free(*each);
    }
    VEC_FREE(&scene->chosen);
    VEC_FREE(&scene->bystanders);
    int_map_free(&scene->by_pid);
}
