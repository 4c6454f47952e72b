/* What the path of a cgroup says: which group it is in, and of which systemd unit or container. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_DIGITS 64

/** One line of /proc/PID/cgroup, such as `4:cpu,cpuacct:/system.slice/nginx.service`. */
struct cgroup_line {
    const char *controllers; /* empty in the unified hierarchy of version 2 */
    const char *path;
};

/** Cut the next well-formed line off *@text, which it then points into. False at the end. */
bool cgroup_path_next_line(char **text, struct cgroup_line *line_ret);

/** What @path adds to @root, or NULL if it is not below it. ".." leaves a cgroup namespace. */
const char *cgroup_path_below(const char *path, const char *root);

/** In ascending order of preference. */
enum unit_match {
    UNIT_UNMATCHED,
    UNIT_OF_USER, /* as for systemctl --user */
    UNIT_OF_SYSTEM,
};

/**
 * Whether @path is in the unit @glob or below it. Without a type, `nginx` stands for nginx.service
 * and for the instances of nginx@.service; a template stands for its instances. The units of a
 * systemd inside a container are not ours, and do not count.
 */
enum unit_match cgroup_path_match_unit(const char *path, const char *glob);

/**
 * The first container id in *@path, which is moved past it; or NULL. It has CONTAINER_ID_DIGITS
 * digits and is not terminated. A container inside another has two.
 */
const char *cgroup_path_next_container(const char **path);
