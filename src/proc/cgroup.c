#include "proc/cgroup.h"

#include <fcntl.h>
#include <sys/sysinfo.h>

#include "proc/root.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_TEXT_BYTES (16 * MIB)
#define MAX_LEVELS 32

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
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && list_has(controllers, controller)) {
            *is_unified_ret = false;
            return mem_strdup(line);
        }
        if (line && !*controllers)
            unified = line;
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

/** What @path adds to @root, or NULL if it is not below it. ".." leaves a cgroup namespace. */
static const char *path_below(const char *path, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0 || (path[length] && path[length] != '/') ||
        text_starts_with(path + length, "/.."))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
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
        const char *below = path_below(path, mount.root);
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

void cgroup_open(struct process *process, const char *controller, struct cgroup *group_ret)
{
    *group_ret = (struct cgroup){0};
    AUTO_FREE char *membership = read_entry(process, "cgroup");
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
