/* The texts of /proc in which a target chooses names: sockets, cgroups, mounts and its status. */
#include "proc/cgroup.h"
#include "proc/denial.h"
#include "proc/sockets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = mem_strndup((const char *)data, size);
    AUTO(cgroup_free) struct cgroup group;
    cgroup_locate(text, text, "", "cpu", &group);
    error_free(denial_explain(&(struct denial_facts){
        .status = text, .own_status = "", .has_threads = true, .security_label = ""}));

    AUTO(sockets_free) struct sockets sockets = {0};
    sockets_parse(&sockets, size % 2 ? "tcp" : "unix", text);
    return 0;
}
