#include "recorder/tree.h"

#include "util/clock.h"
#include "util/descriptors.h"
#include "util/shortage.h"

struct bystander {
    pid_t pid;
    int64_t start_cpu_ns;
};

static struct tree_member *find_member(const struct tree *tree, pid_t pid)
{
    VEC_FOREACH (member, &tree->members) {
        if (member->pid == pid)
            return member;
    }
    return NULL;
}

struct recorder_process *tree_find(const struct tree *tree, pid_t pid)
{
    const struct tree_member *member = find_member(tree, pid);
    return member ? member->target : NULL;
}

bool tree_make_room(struct tree *tree)
{
    bool has_room = tree->members.count ? descriptors_take_if_plenty() : descriptors_take();
    tree->left_out += !has_room;
    return has_room;
}

struct recorder_process *tree_add_root(struct tree *tree, pid_t pid, bool is_command)
{
    struct recorder_process *target = recorder_process_new(tree->recording, pid, true);
    VEC_PUSH(&tree->members, (struct tree_member){pid, tree->roots.count, target});
    int_map_put(&tree->root_positions, pid, tree->roots.count);
    VEC_PUSH(&tree->roots, (struct tree_root){.target = target});
    family_add(&tree->family, pid, pid);
    if (!is_command)
        return target;
    recorder_process_mark_command(target);
    /* The sampler adopts the command's orphans. */
    family_add(&tree->family, sampler_pid(tree->recording->sampler), pid);
    return target;
}

static void add_descendant(struct tree *tree, pid_t pid)
{
    if (find_member(tree, pid)) /* the pid's last owner, whose exit is still to be reported */
        return;
    AUTO_ERROR struct error *error = sampler_check_access(tree->recording->sampling, pid);
    if (error) {
        if (error->kind != ERROR_NO_PROCESS && !shortage_errno())
            stream_note(&tree->recording->stream,
                        &(struct finding){FINDING_CHILD_REFUSED, pid, .detail = error->message});
        return;
    }
    if (!tree_make_room(tree))
        return;
    uint64_t root = 0;
    int_map_get(&tree->root_positions, family_root(&tree->family, pid), &root);
    struct recorder_process *target = recorder_process_new(tree->recording, pid, false);
    VEC_PUSH(&tree->members, (struct tree_member){pid, root, target});
    sampler_request(tree->recording->sampler,
                    (struct request){.type = REQUEST_PROCESS, .pid = pid});
    /* So that its binaries have their descriptors before the next process asks for one. */
    if (!tree->has_discovered)
        recorder_process_open_files(target);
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
        if (shortage_errno())
            break;
        if (tree->samples_descendants)
            add_descendant(tree, *pid);
        else
            VEC_PUSH(&tree->bystanders, (struct bystander){*pid, cpu_time_of(*pid)});
    }
    tree->has_discovered = true;
}

static bool is_root(const struct tree *tree, const struct tree_member *member)
{
    return tree->roots.items[member->root].target == member->target;
}

/*
 * A process's count of its children's CPU time takes in each child that it reaps, and that child's
 * count too. What is left without the children that we sampled is the ones that we never saw.
 */
static int64_t children_cpu_ns(const struct tree *tree, const struct tree_member *member,
                               bool has_exited)
{
    const struct process_event *first = recorder_process_first_facts(member->target);
    const struct process_event *last = recorder_process_last_facts(member->target);
    bool is_reaped_within = has_exited && !is_root(tree, member);
    return (is_reaped_within ? -last->cpu_ns : last->children_cpu_ns) - first->children_cpu_ns;
}

static void count_children(struct tree *tree, const struct tree_member *member, bool has_exited)
{
    tree->roots.items[member->root].unseen_children_cpu_ns +=
        children_cpu_ns(tree, member, has_exited);
}

void tree_end_period(struct tree *tree, const struct sum *sum)
{
    AUTO_FREE int64_t *of_members_ns = mem_alloc(tree->roots.count + 1, sizeof(int64_t));
    VEC_FOREACH (member, &tree->members)
        of_members_ns[member->root] += children_cpu_ns(tree, member, false);
    for (size_t i = 0; i < tree->roots.count; i++) {
        struct tree_root *root = &tree->roots.items[i];
        struct profile_process *entry = recorder_process_entry(root->target, sum);
        int64_t so_far_ns = root->unseen_children_cpu_ns + of_members_ns[i];
        if (entry)
            entry->unseen_children_cpu_ns = so_far_ns - root->told_children_cpu_ns;
        root->told_children_cpu_ns = so_far_ns;
    }
}

void tree_handle_exit(struct tree *tree, pid_t pid, int64_t time_ns)
{
    struct tree_member *member = find_member(tree, pid);
    if (!member)
        return;
    count_children(tree, member, true);
    recorder_process_end(member->target, false, time_ns);
    if (!is_root(tree, member)) {
        recorder_process_free(member->target);
        descriptors_give_back();
    }
    VEC_SWAP_REMOVE(&tree->members, member - tree->members.items);
    if (!tree->samples_descendants)
        return;
    /* Its last children may still carry its pid as their parent's. */
    tree_discover(tree);
    family_remove(&tree->family, pid);
}

void tree_read(const struct tree *tree, bool with_threads, struct readings *readings)
{
    VEC_FOREACH (root, &tree->roots)
        recorder_process_read(root->target, with_threads, readings);
    VEC_FOREACH (member, &tree->members) {
        if (!is_root(tree, member))
            recorder_process_read(member->target, with_threads, readings);
    }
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
    VEC_FOREACH (root, &tree->roots) {
        own_ns += recorder_process_last_facts(root->target)->cpu_ns -
                  recorder_process_first_facts(root->target)->cpu_ns;
        children_ns += root->unseen_children_cpu_ns;
    }
    if (children_ns > own_ns && children_ns > duration_ns / 20)
        stream_note(
            &tree->recording->stream,
            &(struct finding){FINDING_WORK_IN_CHILDREN, .values = {children_ns, duration_ns}});
}

void tree_end(struct tree *tree, const struct sum *sum, int64_t time_ns)
{
    VEC_FOREACH (member, &tree->members) {
        count_children(tree, member, false);
        recorder_process_end(member->target, true, time_ns);
    }
    /* A child that has exited and is not reaped yet was taken off without having been counted. */
    VEC_FOREACH (root, &tree->roots) {
        root->unseen_children_cpu_ns = MAX(root->unseen_children_cpu_ns, 0);
        struct profile_process *entry = recorder_process_entry(root->target, sum);
        if (entry)
            entry->unseen_children_cpu_ns = root->unseen_children_cpu_ns;
    }
    if (tree->left_out)
        stream_note(&tree->recording->stream,
                    &(struct finding){FINDING_PROCESSES_LEFT_OUT,
                                      .values = {tree->left_out, (int64_t)descriptors_limit()}});
    if (!tree->samples_descendants && tree->recording->frequency_hz)
        suggest_subprocesses(tree, time_ns - tree->recording->start_ns + 1);
}

void tree_free(struct tree *tree)
{
    VEC_FOREACH (member, &tree->members) {
        if (!is_root(tree, member))
            recorder_process_free(member->target);
    }
    VEC_FOREACH (root, &tree->roots)
        recorder_process_free(root->target);
    VEC_FREE(&tree->roots);
    VEC_FREE(&tree->members);
    VEC_FREE(&tree->bystanders);
    int_map_free(&tree->root_positions);
    family_free(&tree->family);
}
