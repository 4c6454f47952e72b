#include "heap/group.h"

#include "util/shortage.h"

/* A survey that an exec has cut short is taken again. */
#define ATTEMPTS 3

void heap_group_free(struct heap_group *group)
{
    VEC_FOREACH (subject, &group->subjects)
        heap_subject_free(*subject);
    VEC_FREE(&group->subjects);
    VEC_FOREACH (error, &group->left_out)
        error_free(*error);
    VEC_FREE(&group->left_out);
    family_free(&group->family);
}

static struct error *open_subject(struct heap_group *group, pid_t pid,
                                  struct heap_subject **subject_ret)
{
    for (int attempt = 1;; attempt++) {
        struct error *error = heap_subject_open(pid, group->cache, &group->progress, subject_ret);
        if (!error || error->kind != ERROR_NO_PROCESS || attempt == ATTEMPTS)
            return error;
        error_free(error);
    }
}

struct error *heap_group_add(struct heap_group *group, pid_t pid)
{
    if (family_root(&group->family, pid))
        return NULL;
    struct heap_subject *subject;
    TRY(open_subject(group, pid, &subject));
    VEC_PUSH(&group->subjects, subject);
    family_add(&group->family, pid, pid);
    return NULL;
}

/** Takes over @error. That a process has gone is no news. */
static void leave_out(struct heap_group *group, struct error *error)
{
    if (error->kind == ERROR_NO_PROCESS)
        error_free(error);
    else
        VEC_PUSH(&group->left_out, error);
}

/** Nothing of so young a program is swapped out: if malloc's state is unreadable, it has none yet.
 */
static void excuse_loading(struct heap_subject *subject)
{
    subject->survey.has_glibc = subject->survey.has_contents;
}

static void discover(struct heap_group *group, bool are_newborn)
{
    AUTO_VEC pid_list found = {0};
    if (group->takes_descendants)
        family_discover(&group->family, &found);
    for (size_t i = 0; i < found.count && !shortage_errno(); i++) {
        struct heap_subject *subject;
        struct error *error = open_subject(group, found.items[i], &subject);
        if (error) {
            if (error->kind == ERROR_NO_PROCESS)
                family_remove(&group->family, found.items[i]);
            leave_out(group, error);
        } else {
            subject->is_newborn = are_newborn;
            if (are_newborn && !subject->mark.is_forked)
                excuse_loading(subject);
            VEC_PUSH(&group->subjects, subject);
        }
    }
}

void heap_group_add_descendants(struct heap_group *group)
{
    discover(group, false);
}

/** If the new program may not be read, *@subject stays what it was. */
static void follow_exec(struct heap_group *group, struct heap_subject **subject)
{
    struct heap_subject *old = *subject, *fresh;
    struct error *error = open_subject(group, old->process.pid, &fresh);
    if (error) {
        old->is_abandoned = error->kind != ERROR_NO_PROCESS;
        leave_out(group, error);
        return;
    }
    excuse_loading(fresh);
    fresh->is_newborn = old->is_newborn;
    fresh->execs = old->execs + 1;
    heap_subject_free(old);
    *subject = fresh;
}

bool heap_group_poll(struct heap_group *group)
{
    discover(group, true);
    bool some_run = false;
    for (size_t i = group->subjects.count; i--;) {
        struct heap_subject **subject = &group->subjects.items[i];
        if ((*subject)->fate == SUBJECT_EXITED || (*subject)->is_abandoned)
            continue;
        heap_subject_poll(*subject);
        if ((*subject)->fate == SUBJECT_CALLED_EXEC)
            follow_exec(group, subject);
        if ((*subject)->fate != SUBJECT_EXITED) {
            some_run = true;
            continue;
        }
        family_remove(&group->family, (*subject)->process.pid);
        if ((*subject)->is_newborn) {
            heap_subject_free(*subject);
            VEC_SWAP_REMOVE(&group->subjects, i);
        }
    }
    return some_run;
}

struct error *heap_group_resurvey(struct heap_group *group)
{
    struct error *first = NULL;
    VEC_FOREACH (subject, &group->subjects) {
        struct error *error = heap_subject_resurvey(*subject, &group->progress);
        if (first)
            error_free(error);
        else
            first = error;
    }
    return first;
}

/** Blocks that are never touched, or swapped out, grow without any RSS. Unknown is the least. */
static int64_t growth_of(const struct heap_subject *subject)
{
    const struct heap_growth *growth = &subject->growth;
    return MAX(MAX(growth->resident_bytes, growth->total_bytes), growth->live_bytes);
}

static int compare_subjects(const void *left, const void *right)
{
    const struct heap_subject *const *a = left, *const *b = right;
    if (growth_of(*a) != growth_of(*b))
        return COMPARE(growth_of(*b), growth_of(*a));
    return COMPARE((*b)->survey.residency.total_bytes, (*a)->survey.residency.total_bytes)
               ?: COMPARE((*a)->process.pid, (*b)->process.pid);
}

void heap_group_rank(struct heap_group *group)
{
    VEC_SORT(&group->subjects, compare_subjects);
}
