/*
 * Container runtimes end the name of a group with the id, which has 64 hexadecimal digits:
 *
 *                  cgroupfs driver          systemd driver
 *     docker       /docker/ID               docker-ID.scope
 *     containerd   /kubepods/.../ID         cri-containerd-ID.scope, or POD.slice:cri-containerd:ID
 *     cri-o        /kubepods/.../crio-ID    crio-ID.scope
 *     podman       libpod-ID                libpod-ID.scope
 */
#include "proc/cgroup_path.h"

#include <fnmatch.h>

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/text.h"

bool cgroup_path_next_line(char **text, struct cgroup_line *line_ret)
{
    for (char *line; (line = strsep(text, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line) {
            *line_ret = (struct cgroup_line){controllers, line};
            return true;
        }
    }
    return false;
}

const char *cgroup_path_below(const char *path, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0 || (path[length] && path[length] != '/') ||
        text_starts_with(path + length, "/.."))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
}

/** The ending of @name, if that is of a type of unit that has a cgroup; or NULL. */
static const char *unit_type(const char *name)
{
    static const char *const types[] = {".service", ".scope", ".slice",
                                        ".socket",  ".mount", ".swap"};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (text_ends_with(name, types[i]))
            return name + strlen(name) - strlen(types[i]);
    }
    return NULL;
}

static bool unit_matches(const char *unit, const char *glob)
{
    const char *type = unit_type(glob);
    int stem = (int)(type ? (size_t)(type - glob) : strlen(glob));
    bool is_template = stem && glob[stem - 1] == '@';
    AUTO_FREE char *whole =
        mem_printf("%.*s%s%s", stem, glob, is_template ? "*" : "", type ?: ".service");
    /* Debian's postgresql.service is empty: the server runs in postgresql@15-main.service. */
    AUTO_FREE char *instances = type ? NULL : mem_printf("%s@*.service", glob);
    /* A backslash is part of many names, as in systemd-fsck@dev-disk-by\x2duuid. */
    return fnmatch(whole, unit, FNM_NOESCAPE) == 0 ||
           (instances && fnmatch(instances, unit, FNM_NOESCAPE) == 0);
}

enum unit_match cgroup_path_match_unit(const char *path, const char *glob)
{
    AUTO_FREE char *copy = mem_strdup(path);
    enum unit_match match = UNIT_OF_SYSTEM;
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        /* systemd escapes a name that could be one of the kernel's files, such as cpu.service. */
        if (unit_matches(name + (*name == '_'), glob))
            return match;
        if (unit_matches(name, "user@.service"))
            match = UNIT_OF_USER;
        else if (*name && strcmp(name, "..") != 0 && !text_ends_with(name, ".slice"))
            break;
    }
    return UNIT_UNMATCHED;
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
    size_t length = strlen(suffix);
    return (size_t)(end - start) >= length && memcmp(end - length, suffix, length) == 0;
}

static const char *container_of_group(const char *name, const char *end)
{
    if (ends_with(name, end, ".scope"))
        end -= strlen(".scope");
    if (end - name < CONTAINER_ID_DIGITS)
        return NULL;
    const char *id = end - CONTAINER_ID_DIGITS;
    if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS ||
        (id > name && !strchr("-:", id[-1])))
        return NULL;
    /* The monitor of podman and cri-o has the id too, but runs outside the container. */
    return ends_with(name, id, "conmon-") ? NULL : id;
}

const char *cgroup_path_next_container(const char **path)
{
    const char *id = NULL;
    while (!id && **path) {
        const char *name = *path + strspn(*path, "/");
        *path = strchrnul(name, '/');
        id = container_of_group(name, *path);
    }
    return id;
}
