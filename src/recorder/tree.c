#include "recorder/tree.h"

#include "proc/access.h"
#include "sampler/tracer.h"
#include "util/clock.h"

struct bystander {
    pid_t pid;
    int64_t start_cpu_ns;
};

static struct profile_process *process_at(const struct tree *tree, uint32_t index)
{
    return &tree->recording->profile->processes.items[index];
}

static struct tree_member *find_member(const struct tree *tree, pid_t pid)
{
    VEC_FOREACH (member, &tree->members) {
        if (member->pid == pid)
            return member;
    }
    return NULL;
}

struct followed *tree_find(const struct tree *tree, pid_t pid)
{
    const struct tree_member *member = find_member(tree, pid);
    return member ? member->followed : NULL;
}

struct followed *tree_add_root(struct tree *tree, pid_t pid, bool is_command)
{
    if (tree_find(tree, pid))
        return NULL;
    struct followed *followed = followed_new(tree->recording, pid);
    VEC_PUSH(&tree->members, (struct tree_member){pid, followed_index(followed), followed});
    int_map_put(&tree->roots, pid, followed_index(followed));
    family_add(&tree->family, pid, pid);
    /* The sampler adopts the command's orphans. */
    if (is_command)
        family_add(&tree->family, sampler_pid(tree->recording->sampler), pid);
    return followed;
}

static void follow_descendant(struct tree *tree, pid_t pid)
{
    AUTO_ERROR struct error *error = access_check(pid, tracer_is_allowed());
    if (error) {
        if (error->kind != ERROR_NO_PROCESS)
            profile_note(tree->recording->profile,
                         &(struct finding){FINDING_CHILD_REFUSED, pid, .detail = error->message});
        return;
    }
    uint64_t root = 0;
    int_map_get(&tree->roots, family_root(&tree->family, pid), &root);
    VEC_PUSH(&tree->members, (struct tree_member){pid, root, followed_new(tree->recording, pid)});
    sampler_request(tree->recording->sampler, (struct request){.type = REQUEST_WATCH, .id = pid});
}

static int64_t cpu_time_of(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) ? 0 : MAX(clock_read_ns(clock), 0);
}

void tree_discover(struct tree *tree)
{
    AUTO_VEC pid_list found = {0};
    family_discover(&tree->family, &found);
    VEC_FOREACH (pid, &found) {
        if (tree->follows_descendants)
            follow_descendant(tree, *pid);
        else
            VEC_PUSH(&tree->bystanders, (struct bystander){*pid, cpu_time_of(*pid)});
    }
}

/*
 * A process's count of its children's CPU time takes in each child that it reaps, and that child's
 * count too. What is left without the children that we followed is the ones that we never saw.
 */
static void count_children(struct tree *tree, const struct tree_member *member, bool has_exited)
{
    const struct process_event *first = followed_first_facts(member->followed);
    const struct process_event *last = followed_last_facts(member->followed);
    bool is_reaped_within = has_exited && followed_index(member->followed) != member->root;
    profile_accumulate(&process_at(tree, member->root)->unseen_children_cpu_ns,
                       (is_reaped_within ? -last->cpu_ns : last->children_cpu_ns) -
                           first->children_cpu_ns);
}

void tree_handle_exit(struct tree *tree, pid_t pid, int64_t time_ns)
{
    struct tree_member *member = find_member(tree, pid);
    if (!member)
        return;
    count_children(tree, member, true);
    followed_end(member->followed, false, time_ns);
    followed_inspect(member->followed);
    followed_free(member->followed);
    VEC_SWAP_REMOVE(&tree->members, member - tree->members.items);
    if (!tree->follows_descendants)
        return;
    /* Its last children may still carry its pid as their parent's. */
    tree_discover(tree);
    family_remove(&tree->family, pid);
}

static int64_t bystanders_cpu_ns(struct tree *tree)
{
    int64_t cpu_ns = 0;
    VEC_FOREACH (bystander, &tree->bystanders)
        cpu_ns += MAX(cpu_time_of(bystander->pid) - bystander->start_cpu_ns, 0);
    tree->bystanders.count = 0;
    tree_discover(tree);
    VEC_FOREACH (newborn, &tree->bystanders)
        cpu_ns += newborn->start_cpu_ns;
    return cpu_ns;
}

static void suggest_subprocesses(struct tree *tree, int64_t duration_ns)
{
    int64_t own_ns = 0, children_ns = bystanders_cpu_ns(tree);
    VEC_FOREACH (process, &tree->recording->profile->processes) {
        own_ns += MAX(process->cpu_ns, 0);
        children_ns += MAX(process->unseen_children_cpu_ns, 0);
    }
    if (children_ns > own_ns && children_ns > duration_ns / 20)
        profile_note(
            tree->recording->profile,
            &(struct finding){FINDING_WORK_IN_CHILDREN, .values = {children_ns, duration_ns}});
}

void tree_end(struct tree *tree, int64_t time_ns)
{
    VEC_FOREACH (member, &tree->members) {
        count_children(tree, member, false);
        followed_end(member->followed, true, time_ns);
    }
    /* A child that has exited and is not reaped yet was taken off without having been counted. */
    VEC_FOREACH (process, &tree->recording->profile->processes) {
        if (profile_known(process->unseen_children_cpu_ns))
            process->unseen_children_cpu_ns = MAX(process->unseen_children_cpu_ns, 0);
    }
    if (!tree->follows_descendants && profile_known(tree->recording->profile->frequency_hz))
        suggest_subprocesses(tree, time_ns - tree->recording->start_ns + 1);
}

void tree_free(struct tree *tree)
{
    VEC_FOREACH (member, &tree->members)
        followed_free(member->followed);
    VEC_FREE(&tree->members);
    VEC_FREE(&tree->bystanders);
    int_map_free(&tree->roots);
    family_free(&tree->family);
}
