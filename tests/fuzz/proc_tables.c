/* The texts of /proc in which a target chooses names: sockets, cgroups, mounts, arguments, status.
 */
#include "proc/cgroup.h"
#include "proc/denial.h"
#include "proc/fdinfo.h"
#include "proc/known_names.h"
#include "proc/sockets.h"
#include "report/title.h"
#include "util/text_width.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse_cgroups(const char *text)
{
    AUTO(cgroup_address_free) struct cgroup_address address = cgroup_address_parse(text, text);
    AUTO_FREE char *copy = mem_strdup(text);
    struct cgroup_line line;
    for (char *rest = copy; cgroup_path_next_line(&rest, &line);) {
        cgroup_address_holds(&address, &line);
        cgroup_path_match_unit(line.path, "app");
        for (const char *path = line.path, *id; (id = cgroup_path_next_container(&path));) {
            if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS)
                abort();
        }
    }
}

static void parse_arguments(const uint8_t *data, size_t size)
{
    struct arguments arguments = {.size = MIN(size, COMMAND_LINE_MAX_BYTES)};
    memcpy(arguments.bytes, data, arguments.size);
    known_names_match(&(struct known_names){"fifteen-letters", NULL, &arguments, false}, "*app*");
    AUTO_FREE char *line = command_line_join(&arguments);
    AUTO_FREE char *title = title_shorten("app", line);
    if (text_width(title) > TITLE_WIDTH)
        abort();
}

static void parse_descriptor(const char *text)
{
    AUTO_VEC polled_fd_list fds = {0};
    AUTO_VEC file_lock_list locks = {0};
    struct file_lock blocker;
    fdinfo_access_mode(text);
    fdinfo_list_epoll(text, &fds);
    fdinfo_list_locks(text, &locks);
    file_locks_find_blocker(text, 1, 1, &blocker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = mem_strndup((const char *)data, size);
    AUTO(cgroup_free) struct cgroup group;
    cgroup_locate(text, text, "", "cpu", &group);
    parse_cgroups(text);
    parse_descriptor(text);
    parse_arguments(data, size);
    error_free(denial_explain(&(struct denial_facts){
        .status = text, .own_status = "", .has_threads = true, .security_label = ""}));

    AUTO(sockets_free) struct sockets sockets = {0};
    sockets_parse(&sockets, size % 2 ? "tcp" : "unix", text);
    for (uint64_t inode = 0; inode < 10; inode++)
        sockets_describe(&sockets, NULL, inode);
    return 0;
}
