#include "proc/cgroup.h"

#include <fcntl.h>
#include <sys/sysinfo.h>

#include "proc/root.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_TEXT_BYTES (16 * MIB)
#define MAX_LEVELS 32
#define USUAL_MOUNT_POINT "/sys/fs/cgroup"

static bool list_has(const char *list, const char *word)
{
    AUTO_FREE char *padded = mem_printf(",%s,", list);
    AUTO_FREE char *wanted = mem_printf(",%s,", word);
    return strstr(padded, wanted);
}

/** A controller that has a version 1 hierarchy is not in the unified one. */
static char *find_path(const char *membership, const char *controller, bool *is_unified_ret)
{
    AUTO_FREE char *copy = mem_strdup(membership);
    const char *unified = NULL;
    struct cgroup_line line;
    for (char *rest = copy; cgroup_path_next_line(&rest, &line);) {
        if (list_has(line.controllers, controller)) {
            *is_unified_ret = false;
            return mem_strdup(line.path);
        }
        if (!*line.controllers)
            unified = line.path;
    }
    *is_unified_ret = true;
    return unified ? mem_strdup(unified) : NULL;
}

/** In mountinfo, white space and backslashes are spelled \ooo. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return text;
}

struct mount {
    const char *root, *point, *type, *options;
};

static bool parse_mount(char *line, struct mount *mount_ret)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *root = strsep(&line, " "), *point = strsep(&line, " ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!point || !tail)
        return false;
    *mount_ret = (struct mount){unescape(root), unescape(point), type, tail};
    return true;
}

static void add_levels(struct cgroup *group, const char *root, const char *point, const char *below)
{
    AUTO_FREE char *path = mem_strdup(below);
    while (group->levels.count < MAX_LEVELS) {
        VEC_PUSH(&group->levels, (struct cgroup_level){mem_printf("%s%s%s", root, point, path),
                                                       .throttled_ns = -1});
        char *slash = strrchr(path, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

void cgroup_locate(const char *membership, const char *mounts, const char *root,
                   const char *controller, struct cgroup *group_ret)
{
    *group_ret = (struct cgroup){0};
    bool is_unified;
    AUTO_FREE char *path = find_path(membership, controller, &is_unified);
    AUTO_FREE char *copy = mem_strdup(mounts);
    for (char *rest = copy, *line; path && (line = strsep(&rest, "\n"));) {
        struct mount mount;
        if (!parse_mount(line, &mount) ||
            strcmp(mount.type, is_unified ? "cgroup2" : "cgroup") != 0 ||
            !(is_unified || list_has(mount.options, controller)))
            continue;
        const char *below = cgroup_path_below(path, mount.root);
        if (below) {
            add_levels(group_ret, root, mount.point, below);
            return;
        }
    }
}

static char *read_entry(struct process *process, const char *name)
{
    AUTO_CLOSE int fd = process_open_entry(process, name, O_RDONLY);
    return fd < 0 ? NULL : file_read_all(fd, MAX_TEXT_BYTES, NULL);
}

char *cgroup_read_membership(struct process *process)
{
    return read_entry(process, "cgroup");
}

void cgroup_open(struct process *process, const char *controller, struct cgroup *group_ret)
{
    *group_ret = (struct cgroup){0};
    AUTO_FREE char *membership = cgroup_read_membership(process);
    AUTO_FREE char *ours = file_read_at(AT_FDCWD, "/proc/self/mountinfo", MAX_TEXT_BYTES, NULL);
    if (!membership || !ours)
        return;
    cgroup_locate(membership, ours, "", controller, group_ret);
    if (group_ret->levels.count)
        return;

    /* From a container beside it, only its own mounts show its group. */
    AUTO_FREE char *its = read_entry(process, "mountinfo");
    AUTO_FREE char *root = mem_printf("/proc/%d/root", process->live_tid);
    if (its)
        cgroup_locate(membership, its, root, controller, group_ret);
}

void cgroup_free(struct cgroup *group)
{
    VEC_FOREACH (level, &group->levels)
        free(level->directory);
    VEC_FREE(&group->levels);
}

/** @first and @second as one path, with a slash before each name and none after the last. */
static char *join_tidily(const char *first, const char *second)
{
    AUTO_FREE char *names = mem_printf("%s/%s", first, second);
    char *path = mem_alloc(strlen(names) + 2, 1), *end = path;
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        if (*name)
            end = stpcpy(stpcpy(end, "/"), name);
    }
    return path;
}

/** Of the mounts that hold @directory, the last hides the others. */
static struct cgroup_address address_of_directory(const char *directory, const char *mounts)
{
    struct cgroup_address address = {0};
    AUTO_FREE char *copy = mem_strdup(mounts);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct mount mount;
        if (!parse_mount(line, &mount) || !text_starts_with(mount.type, "cgroup"))
            continue;
        const char *below = cgroup_path_below(directory, mount.point);
        if (!below)
            continue;
        cgroup_address_free(&address);
        address.hierarchy = mem_strdup(strcmp(mount.type, "cgroup2") == 0 ? "" : mount.options);
        address.path = join_tidily(mount.root, below);
    }
    return address;
}

struct cgroup_address cgroup_address_parse(const char *text, const char *mounts)
{
    AUTO_FREE char *copy = mem_strdup(text);
    char *rest = copy;
    struct cgroup_line line;
    if (text[strspn(text, "0123456789")] == ':' && cgroup_path_next_line(&rest, &line))
        return (struct cgroup_address){mem_strdup(line.controllers), join_tidily("", line.path)};
    struct cgroup_address address = address_of_directory(text, mounts);
    /* Where version 1 is mounted, a path that was written for version 2 still works. */
    if (!address.path)
        address.path = join_tidily("", cgroup_path_below(text, USUAL_MOUNT_POINT) ?: text);
    return address;
}

struct cgroup_address cgroup_address_of(const char *text)
{
    AUTO_FREE char *mounts = file_read_at(AT_FDCWD, "/proc/self/mountinfo", MAX_TEXT_BYTES, NULL);
    /* A directory may be relative, or go through a link such as cpu to cpu,cpuacct. */
    AUTO_FREE char *directory = realpath(text, NULL);
    struct cgroup_address address = address_of_directory(directory ?: "", mounts ?: "");
    return address.path ? address : cgroup_address_parse(text, mounts ?: "");
}

static bool is_in_hierarchy(const char *controllers, const char *hierarchy)
{
    if (!*controllers || !*hierarchy)
        return *controllers == *hierarchy;
    AUTO_FREE char *first = mem_strndup(controllers, strcspn(controllers, ","));
    return list_has(hierarchy, first);
}

bool cgroup_address_holds(const struct cgroup_address *address, const struct cgroup_line *line)
{
    return (!address->hierarchy || is_in_hierarchy(line->controllers, address->hierarchy)) &&
           cgroup_path_below(line->path, address->path);
}

void cgroup_address_free(struct cgroup_address *address)
{
    free(address->hierarchy);
    free(address->path);
}

static char *read_file(const struct cgroup_level *level, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", level->directory, name);
    AUTO_CLOSE int fd = root_open_file(AT_FDCWD, path);
    return fd < 0 ? NULL : file_read_all(fd, 64 * KIB, NULL);
}

static int64_t read_throttled_ns(const struct cgroup_level *level)
{
    static const struct {
        const char *key;
        int64_t unit_ns;
    } fields[] = {{"\nthrottled_usec ", NS_PER_US}, {"\nthrottled_time ", 1}};

    AUTO_FREE char *text = read_file(level, "cpu.stat");
    for (size_t i = 0; text && i < ARRAY_SIZE(fields); i++) {
        const char *line = strstr(text, fields[i].key);
        int64_t ns;
        if (line && !__builtin_mul_overflow(strtoull(line + strlen(fields[i].key), NULL, 10),
                                            fields[i].unit_ns, &ns))
            return ns;
    }
    return -1;
}

void cgroup_mark(struct cgroup *group)
{
    VEC_FOREACH (level, &group->levels)
        level->throttled_ns = read_throttled_ns(level);
}

int64_t cgroup_throttled_ns(const struct cgroup *group)
{
    int64_t most_ns = -1;
    VEC_FOREACH (level, &group->levels) {
        if (level->throttled_ns >= 0) {
            int64_t grown_ns = read_throttled_ns(level) - level->throttled_ns;
            most_ns = MAX(most_ns, grown_ns);
        }
    }
    return most_ns;
}

const char *cgroup_frozen_directory(const struct cgroup *group)
{
    if (!group->levels.count)
        return NULL;
    /* Both files take the groups above into account. */
    const struct cgroup_level *level = &group->levels.items[0];
    AUTO_FREE char *state = read_file(level, "freezer.state");
    AUTO_FREE char *events = read_file(level, "cgroup.events");
    bool is_frozen =
        (state && !text_starts_with(state, "THAWED")) || (events && strstr(events, "frozen 1"));
    return is_frozen ? level->directory : NULL;
}

/** The number in a file that versions 2 and 1 each have a name for. INT64_MAX if there is none. */
static int64_t read_amount(const struct cgroup_level *level, const char *name, const char *old_name)
{
    AUTO_FREE char *text = read_file(level, name) ?: read_file(level, old_name);
    char *end = text;
    int64_t amount = text ? strtoll(text, &end, 10) : 0;
    return end == text ? INT64_MAX : amount;
}

void cgroup_open_own_memory(struct cgroup *group_ret)
{
    *group_ret = (struct cgroup){0};
    AUTO_FREE char *membership = file_read_at(AT_FDCWD, "/proc/self/cgroup", MAX_TEXT_BYTES, NULL);
    AUTO_FREE char *mounts = file_read_at(AT_FDCWD, "/proc/self/mountinfo", MAX_TEXT_BYTES, NULL);
    if (membership && mounts)
        cgroup_locate(membership, mounts, "", "memory", group_ret);
    for (size_t i = group_ret->levels.count; i-- > 0;) {
        struct cgroup_level *level = &group_ret->levels.items[i];
        level->memory_limit_bytes = read_amount(level, "memory.max", "memory.limit_in_bytes");
        /* Version 1 spells "no limit" as a number just short of the greatest. */
        if (level->memory_limit_bytes > INT64_MAX / 2) {
            free(level->directory);
            VEC_SWAP_REMOVE(&group_ret->levels, i);
        }
    }
}

/** The rest of what a group uses is mostly caches, which the kernel drops before it kills. */
static int64_t read_anonymous_bytes(const struct cgroup_level *level)
{
    AUTO_FREE char *text = read_file(level, "memory.stat");
    AUTO_FREE char *lines = mem_printf("\n%s", text ?: "");
    bool is_old = strstr(lines, "\ntotal_rss ");
    const char *keys[] = {is_old ? "\ntotal_rss " : "\nanon ",
                          is_old ? "\ntotal_shmem " : "\nshmem "};
    int64_t bytes = 0;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const char *line = strstr(lines, keys[i]);
        bytes += line ? strtoll(line + strlen(keys[i]), NULL, 10) : 0;
    }
    return bytes;
}

static bool can_swap(const struct cgroup_level *level, int64_t bytes)
{
    struct sysinfo system;
    if (sysinfo(&system) || (int64_t)(system.freeswap * system.mem_unit) < bytes)
        return false;
    int64_t limit = read_amount(level, "memory.swap.max", "memory.memsw.limit_in_bytes");
    return limit == INT64_MAX ||
           limit - read_amount(level, "memory.swap.current", "memory.memsw.usage_in_bytes") > bytes;
}

const struct cgroup_level *cgroup_find_full(const struct cgroup *group, int64_t bytes)
{
    VEC_FOREACH (level, &group->levels) {
        int64_t most = level->memory_limit_bytes - bytes;
        if (read_amount(level, "memory.current", "memory.usage_in_bytes") > most &&
            read_anonymous_bytes(level) > most && !can_swap(level, bytes))
            return level;
    }
    return NULL;
}
