/* The inspections of one moment: of the chosen processes, and of those that they wait for. */
#pragma once

#include "inspect/inspection.h"

/** Set the first field and zero the rest. It must not move. */
struct scene {
    struct inspection_context context;
    VEC(struct inspection *) chosen;
    VEC(struct bystander *) bystanders;
    struct int_map by_pid;
};

/** Add a chosen process. The result lasts as long as @scene. */
struct inspection *scene_add(struct scene *scene, struct inspection_subject subject);

/** The inspection of @pid, which is added if it was not chosen. NULL if it is gone, or too many. */
struct inspection *scene_find(struct scene *scene, pid_t pid);

/** Whether the process of @inspection was chosen, or descends from one that was. */
bool scene_descends_from_chosen(const struct scene *scene, const struct inspection *inspection);

void scene_free(struct scene *scene);
