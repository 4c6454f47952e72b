/* Finding a process's cgroup in the layouts that hosts have, and reading version 2's files. */
#include <stdio.h>
#include <sys/stat.h>

#include "proc/cgroup.h"
#include "unit.h"
#include "util/clock.h"

#define UNIFIED "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
#define HYBRID                                                                                     \
    "30 29 0:26 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n"                       \
    "33 29 0:29 / /sys/fs/cgroup/cpuset rw shared:8 - cgroup cgroup rw,cpuset\n"                   \
    "34 29 0:30 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
#define IN_CONTAINER "9 8 0:30 /docker/ab /my\\040cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"

START_TEST(groups_are_found_in_every_layout)
{
    static const struct {
        const char *membership, *mounts, *directory;
        size_t levels;
    } cases[] = {
        {"0::/system.slice/a:b.service\n", UNIFIED, "/sys/fs/cgroup/system.slice/a:b.service", 3},
        {"0::/\n", UNIFIED, "/sys/fs/cgroup", 1},
        {"5:cpuset:/x\n4:cpu,cpuacct:/y\n0::/z\n", HYBRID, "/sys/fs/cgroup/cpu,cpuacct/y", 2},
        {"4:cpu,cpuacct:/docker/ab\n", IN_CONTAINER, "/my cpu", 1},
        {"4:cpu,cpuacct:/docker/abc\n", IN_CONTAINER, NULL, 0},
        {"0::/../sibling\n", UNIFIED, NULL, 0},
        {"0::/../sibling\n", "1 0 0:3 /../sibling /c rw - cgroup2 cgroup rw\n", "/c", 1},
        {"4:cpu:/y\n0::/z\n", UNIFIED, NULL, 0},
        {"nonsense", " - \n - cgroup2\n", NULL, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(cgroup_free) struct cgroup group;
        cgroup_locate(cases[i].membership, cases[i].mounts, "", "cpu", &group);
        ck_assert_uint_eq(group.levels.count, cases[i].levels);
        if (cases[i].levels)
            ck_assert_str_eq(group.levels.items[0].directory, cases[i].directory);
    }
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

#define CPU_STAT(throttled)                                                                        \
    "usage_usec 9\nnr_periods 40\nnr_throttled 7\nthrottled_usec " throttled "\nnr_bursts 0\n"

START_TEST(version_2_is_read_at_every_level)
{
    char root[] = "/tmp/attach-prof-cgroup-XXXXXX";
    ck_assert(mkdtemp(root) && chdir(root) == 0 && mkdir("app", 0700) == 0);
    AUTO(cgroup_free) struct cgroup group;
    cgroup_locate("0::/app\n", "1 0 0:3 / /. rw - cgroup2 cgroup2 rw\n", root, "cpu", &group);

    write_file("app/cpu.stat", "usage_usec 9\nuser_usec 9\n");
    cgroup_mark(&group);
    ck_assert_int_eq(cgroup_throttled_ns(&group), -1);

    write_file("app/cpu.stat", CPU_STAT("10"));
    write_file("cpu.stat", CPU_STAT("5000"));
    cgroup_mark(&group);
    ck_assert_int_eq(cgroup_throttled_ns(&group), 0);
    write_file("cpu.stat", CPU_STAT("255000"));
    ck_assert_int_eq(cgroup_throttled_ns(&group), 250 * NS_PER_MS);

    write_file("app/cgroup.events", "populated 1\nfrozen 0\n");
    ck_assert_ptr_null(cgroup_frozen_directory(&group));
    write_file("app/cgroup.events", "populated 1\nfrozen 1\n");
    ck_assert_ptr_nonnull(cgroup_frozen_directory(&group));

    ck_assert(!unlink("app/cgroup.events") && !unlink("app/cpu.stat") && !unlink("cpu.stat"));
    ck_assert(!rmdir("app") && !rmdir(root));
    ck_assert_int_eq(cgroup_throttled_ns(&group), -1);
}

UNIT_MAIN("cgroup", groups_are_found_in_every_layout, version_2_is_read_at_every_level)
