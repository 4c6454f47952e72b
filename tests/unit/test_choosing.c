/* What the paths of cgroups say, and how a command line is shortened. */
#include "proc/cgroup.h"
#include "report/title.h"
#include "unit.h"
#include "util/text.h"
#include "util/text_width.h"

#define ROUNDS 2000
#define PICK(seed, array) ((array)[rand_r(seed) % ARRAY_SIZE(array)])

static void fill(unsigned *seed, char *text, size_t length, const char *alphabet)
{
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[rand_r(seed) % strlen(alphabet)];
    text[length] = '\0';
}

START_TEST(a_container_is_found_in_every_layout_and_only_whole)
{
    static const struct layout {
        const char *before, *after;
    } layouts[] = {
        {"/docker/", ""},
        {"/../docker-", ".scope"},
        {"/system.slice/docker-", ".scope/init.scope"},
        {"/kubepods/burstable/pod0f3c1b5e-8a47-4b6d-9c11-2f7e6a9d0b34/", ""},
        {"/kubepods.slice/kubepods-pod0f3c.slice/cri-containerd-", ".scope"},
        {"/system.slice/containerd.service/kubepods-pod0f3c.slice:cri-containerd:", ""},
        {"/kubepods/pod0f3c/crio-", ""},
        {"/machine.slice/libpod-", ".scope/container"},
        {"/libpod_parent/libpod-", ""},
    };
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char id[CONTAINER_ID_DIGITS + 3];
        size_t digits = CONTAINER_ID_DIGITS - 1 + rand_r(&seed) % 3;
        fill(&seed, id, digits, "0123456789abcdef");
        struct layout layout = PICK(&seed, layouts);
        bool is_monitor = rand_r(&seed) % 4 == 0;
        AUTO_FREE char *text = mem_printf("nonsense\n3:cpu,cpuacct:%s%s%s%s\n", layout.before,
                                          is_monitor ? "conmon-" : "", id, layout.after);
        char *rest = text;
        struct cgroup_line line;
        ck_assert(cgroup_path_next_line(&rest, &line));
        ck_assert_str_eq(line.controllers, "cpu,cpuacct");
        const char *found = cgroup_path_next_container(&line.path);
        ck_assert_int_eq(found != NULL, digits == CONTAINER_ID_DIGITS && !is_monitor);
        ck_assert(!found || memcmp(found, id, digits) == 0);
        ck_assert(!cgroup_path_next_container(&line.path) && !cgroup_path_next_line(&rest, &line));
    }
}

START_TEST(a_group_holds_its_descendants_and_no_namesake)
{
    unsigned seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        char name[16], more[16];
        fill(&seed, name, 1 + rand_r(&seed) % 12, "ab:@-_ \\*[");
        fill(&seed, more, 1 + rand_r(&seed) % 12, "ab:@-_ \\*[");
        AUTO_FREE char *typed = mem_printf("//x.slice/%s/", name);
        AUTO(cgroup_address_free) struct cgroup_address group = cgroup_address_parse(typed, "");
        AUTO_FREE char *below = mem_printf("/x.slice/%s/%s", name, more);
        AUTO_FREE char *beside = mem_printf("/x.slice/%s%s", name, more);
        ck_assert(cgroup_address_holds(&group, &(struct cgroup_line){"", below}));
        ck_assert(!cgroup_address_holds(&group, &(struct cgroup_line){"", beside}));
        ck_assert(!cgroup_address_holds(&group, &(struct cgroup_line){"", "/x.slice"}));
    }
}

START_TEST(a_directory_is_of_one_hierarchy)
{
    const char *mounts = "1 0 0:1 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                         "2 0 0:2 /box /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n";
    static const struct {
        const char *typed;
        struct cgroup_line line;
        bool holds;
    } cases[] = {
        {"/sys/fs/cgroup/unified/a", {"", "/a"}, true},
        {"/sys/fs/cgroup/unified/a", {"memory", "/a"}, false},
        {"/sys/fs/cgroup/cpu/a", {"cpu,cpuacct", "/box/a"}, true},
        {"/sys/fs/cgroup/cpu/a", {"cpuset", "/box/a"}, false},
        {"/sys/fs/cgroup/a", {"name=systemd", "/a"}, true},
        {"0::/a", {"cpu", "/a"}, false},
        {"/", {"", "/a"}, true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(cgroup_address_free)
        struct cgroup_address group = cgroup_address_parse(cases[i].typed, mounts);
        ck_assert_msg(cgroup_address_holds(&group, &cases[i].line) == cases[i].holds, "%zu", i);
    }
}

START_TEST(units_are_spelled_as_for_systemctl)
{
    static const struct {
        const char *path, *glob;
        enum unit_match match;
    } cases[] = {
        {"/system.slice/php8.2-fpm.service", "php8.2-fpm", UNIT_OF_SYSTEM},
        {"/system.slice/php8.2-fpm.service", "php*", UNIT_OF_SYSTEM},
        {"/system.slice/_cpu.service", "cpu", UNIT_OF_SYSTEM},
        {"/system.slice/a@b\\x2dc.service", "a@b\\x2dc", UNIT_OF_SYSTEM},
        {"/system.slice/a@b.service", "a@.service", UNIT_OF_SYSTEM},
        {"/system.slice/a@b.service", "a.service", UNIT_UNMATCHED},
        {"/system.slice/a.scope", "a", UNIT_UNMATCHED},
        {"/user.slice/user@7.service/app.slice/a.service", "a", UNIT_OF_USER},
        {"/lxc.payload.box/system.slice/a.service", "a", UNIT_UNMATCHED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(cgroup_path_match_unit(cases[i].path, cases[i].glob) == cases[i].match, "%zu",
                      i);
}

START_TEST(a_title_keeps_its_start_and_its_end)
{
    static const char *const cases[][3] = {
        {"redis-server", "/usr/bin/redis-server *:6379", "redis-server *:6379"},
        {"sshd", "sshd: root@pts/0", "sshd: root@pts/0"},
        {"worker-3", "python3 app.py", "worker-3: python3 app.py"},
        {"old", NULL, "old"},
        {"postgres", "postgres: 15/main: app shop 10.0.0.17(54321) UPDATE waiting",
         "postgres: 15/main: app shop .. UPDATE waiting"},
        {"python3", "/usr/bin/python3 /srv/shop/releases/20260301/venv/bin/celery worker",
         "python3 celery worker"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *title = title_shorten(cases[i][0], cases[i][1]);
        ck_assert_str_eq(title, cases[i][2]);
    }
    unsigned seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        char line[200];
        fill(&seed, line, rand_r(&seed) % sizeof(line), "abcdefgh /:\033\xc3\xa9");
        int width = TITLE_LEAST_WIDTH + rand_r(&seed) % TITLE_WIDTH;
        AUTO_FREE char *title = title_fit("a", line, width);
        AUTO_FREE char *printable = text_printable(title);
        ck_assert(text_width(title) <= width && strcmp(title, printable) == 0);
    }
}

UNIT_MAIN("choosing", a_container_is_found_in_every_layout_and_only_whole,
          a_group_holds_its_descendants_and_no_namesake, a_directory_is_of_one_hierarchy,
          units_are_spelled_as_for_systemctl, a_title_keeps_its_start_and_its_end)
