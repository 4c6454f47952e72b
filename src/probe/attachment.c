#include "probe/attachment.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "probe/assembler.h"
#include "util/file.h"
#include "util/text.h"

int attachment_event_type(void)
{
    char text[16];
    return file_read_start(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", text,
                           sizeof(text)) > 0
               ? (int)strtol(text, NULL, 10)
               : -1;
}

bool attachment_may_open_events(void)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(attributes), .config = PERF_COUNT_SW_DUMMY};
    AUTO_CLOSE int fd =
        (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd >= 0;
}

/** Works for a file that is deleted, or in another mount namespace. */
static struct short_text path_of(const struct attachment *attachment)
{
    struct short_text path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", attachment->file.fd);
    return path;
}

static uint64_t offset_of(const struct attachment *attachment, size_t point)
{
    uint64_t address = attachment->subject->plan->points.items[point].address;
    const GElf_Phdr *segment = headers_segment_at(attachment->file.headers, address);
    return address - segment->p_vaddr + segment->p_offset;
}

static int open_link(const struct attachment *attachment, int program_fd)
{
    const struct probe_plan *plan = attachment->subject->plan;
    uint64_t offsets[MAX_POINTS];
    size_t count = 0;
    for (size_t i = 0; i < plan->points.count; i++) {
        if (plan_is_distinct(plan, i))
            offsets[count++] = offset_of(attachment, i);
    }
    return bpf_link_probes(program_fd, attachment->tid, path_of(attachment).text, offsets, count);
}

/** Never with `inherit`: the kernel would read the path from the target, whose clone() then fails.
 */
static int open_event(const struct attachment *attachment, size_t point, int program_fd)
{
    struct short_text path = path_of(attachment);
    struct perf_event_attr attributes = {
        .type = (uint32_t)attachment_event_type(),
        .size = sizeof(attributes),
        .config1 = (uintptr_t)path.text,
        .config2 = offset_of(attachment, point),
    };
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attributes, attachment->tid, -1, -1,
                                     PERF_FLAG_FD_CLOEXEC);
    return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) ? -1 : take_fd(&fd);
}

struct error *attachment_open(struct attachment *attachment, const struct probe_subject *subject,
                              struct probed_file file, pid_t tid, bool as_link)
{
    *attachment = (struct attachment){subject, file, tid, .is_link = as_link};
    AUTO_CLOSE int program_fd = program_load(subject, as_link);
    if (program_fd < 0)
        return error_errno("the kernel refuses the probes' program");
    for (size_t i = 0; i < (as_link ? 1 : subject->plan->points.count); i++) {
        if (!plan_is_distinct(subject->plan, i))
            continue;
        int fd =
            as_link ? open_link(attachment, program_fd) : open_event(attachment, i, program_fd);
        if (fd < 0)
            return error_errno("cannot place a probe");
        VEC_PUSH(&attachment->probes, (struct placed_probe){fd, i});
    }
    return NULL;
}

void attachment_close(struct attachment *attachment)
{
    while (attachment->probes.count) {
        size_t busiest = 0;
        uint64_t most = 0;
        for (size_t i = 0; i < attachment->probes.count; i++) {
            uint64_t hits =
                tables_count_hits(attachment->subject->tables, attachment->probes.items[i].point);
            busiest = hits > most ? i : busiest;
            most = MAX(most, hits);
        }
        close(attachment->probes.items[busiest].fd);
        VEC_SWAP_REMOVE(&attachment->probes, busiest);
    }
    VEC_FREE(&attachment->probes);
}

void attachment_clear_children(const struct attachment *attachment)
{
    AUTO(asm_free) struct assembler assembler = {0};
    struct assembler *as = &assembler;
    RETURN();
    AUTO_CLOSE int program_fd = asm_load(as, true);
    int link_fd = open_link(attachment, program_fd);
    cleanup_close(&link_fd);
}
