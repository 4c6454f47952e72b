#include "probe/bpf.h"

#include <string.h>
#include <sys/syscall.h>

#include "util/cleanup.h"
#include "util/file.h"
#include "util/macros.h"

enum {
    COMMAND_LOOKUP_BATCH = 24,
    COMMAND_LINK_CREATE = 28,
    ATTACH_UPROBE_MULTI = 48,
    LOAD_ATTEMPTS = 5,
};

static int bpf(int command, void *attributes, size_t size)
{
    return (int)syscall(SYS_bpf, command, attributes, size);
}

/** The kernel wants the whole union zeroed, which an initializer does not promise. */
#define ATTRIBUTES(name)                                                                           \
    union bpf_attr name;                                                                           \
    memset(&(name), 0, sizeof(name))

int bpf_new_map(unsigned type, size_t key_bytes, size_t value_bytes, size_t capacity,
                unsigned flags)
{
    uint32_t attributes[] = {type, key_bytes, value_bytes, capacity, flags};
    return bpf(BPF_MAP_CREATE, attributes, sizeof(attributes));
}

static bool change_element(int command, int map_fd, const void *key, const void *value)
{
    ATTRIBUTES(attributes);
    attributes.map_fd = map_fd;
    attributes.key = (uintptr_t)key;
    attributes.value = (uintptr_t)value;
    return bpf(command, &attributes, sizeof(attributes)) == 0;
}

bool bpf_put(int map_fd, const void *key, const void *value)
{
    return change_element(BPF_MAP_UPDATE_ELEM, map_fd, key, value);
}

bool bpf_delete(int map_fd, const void *key)
{
    return change_element(BPF_MAP_DELETE_ELEM, map_fd, key, NULL);
}

ssize_t bpf_read_all(int map_fd, void *keys, void *values, size_t capacity)
{
    uint64_t position;
    struct {
        uint64_t from, to, keys, values;
        uint32_t count, map_fd;
    } batch = {0, (uintptr_t)&position, (uintptr_t)keys, (uintptr_t)values, capacity, map_fd};
    /* ENOENT tells that the end was reached. */
    if (bpf(COMMAND_LOOKUP_BATCH, &batch, sizeof(batch)) == 0 || errno != ENOENT)
        return -1;
    return batch.count;
}

int bpf_load(const struct bpf_insn *code, size_t count, bool for_link)
{
    ATTRIBUTES(attributes);
    attributes.prog_type = BPF_PROG_TYPE_KPROBE;
    attributes.expected_attach_type = for_link ? ATTACH_UPROBE_MULTI : 0;
    attributes.insns = (uintptr_t)code;
    attributes.insn_cnt = count;
    attributes.license = (uintptr_t) "GPL"; /* only such a one may read user memory */
    strcpy(attributes.prog_name, "attach_prof");
    /* A signal makes the verifier give up. */
    int fd, attempts = LOAD_ATTEMPTS;
    do
        fd = bpf(BPF_PROG_LOAD, &attributes, sizeof(attributes));
    while (fd < 0 && errno == EAGAIN && --attempts);
    return fd;
}

int bpf_link_probes(int program_fd, pid_t pid, const char *path, const uint64_t *offsets,
                    size_t count)
{
    /* To the kernel, 0 means every process. */
    if (!pid) {
        errno = ESRCH;
        return -1;
    }
    struct {
        uint32_t program_fd, target_fd, attach_type, flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, probe_flags, pid, path_fd;
    } link = {
        .program_fd = program_fd,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .count = count,
        .pid = pid,
    };
    return bpf(COMMAND_LINK_CREATE, &link, sizeof(link));
}

bool bpf_has_links(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    AUTO_CLOSE int fd = file_checked(bpf_load(nothing, ARRAY_SIZE(nothing), true));
    /*
     * A directory cannot be probed, which is EBADF where there are links. The fix that made them
     * see all threads also made a negative pid EINVAL.
     */
    const uint64_t offset = 0;
    return fd >= 0 && bpf_link_probes(fd, getpid(), "/", &offset, 1) < 0 && errno == EBADF &&
           bpf_link_probes(fd, -1, "/", &offset, 1) < 0 && errno == EINVAL;
}
