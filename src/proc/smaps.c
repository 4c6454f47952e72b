#include "proc/smaps.h"

#include <ctype.h>
#include <fcntl.h>

#include "util/text.h"

#define MAX_HEADINGS_BYTES (256 * MIB)
#define MAX_KIB (UINT64_C(1) << 36)

DEFINE_CLEANUP(FILE *, fclose)

static uint64_t bytes_after_colon(const char *line)
{
    uint64_t kib = strtoull(strchr(line, ':') + 1, NULL, 10);
    return MIN(kib, MAX_KIB) * KIB;
}

void smaps_parse(FILE *text, struct smaps *smaps)
{
    /* The headings alone are the text of `maps`, which is a tenth of the size. */
    VEC(char) headings = {0};
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    uint64_t start = 0, swapped = 0;
    while (headings.count < MAX_HEADINGS_BYTES && getline(&line, &capacity, text) > 0) {
        if (!isupper((unsigned char)*line)) {
            start = strtoull(line, NULL, 16);
            VEC_APPEND(&headings, line, strlen(line));
        } else if (text_starts_with(line, "Rss:")) {
            int_map_put(&smaps->resident, start, bytes_after_colon(line));
        } else if (text_starts_with(line, "Swap:")) {
            swapped += bytes_after_colon(line);
        }
    }
    VEC_PUSH(&headings, '\0');
    maps_parse(headings.items, &smaps->maps);
    smaps->swapped_bytes = (int64_t)swapped;
}

struct error *smaps_read(struct process *process, struct smaps *smaps)
{
    AUTO_CLOSE int fd = process_open_entry(process, "smaps", O_RDONLY);
    AUTO(fclosep) FILE *text = fd < 0 ? NULL : fdopen(fd, "r");
    if (!text)
        return error_errno("cannot read /proc/%d/smaps", process->pid);
    take_fd(&fd);
    smaps_parse(text, smaps);
    if (!smaps->maps.mappings.count)
        return error_new(ERROR_NO_PROCESS, "process %d has exited", process->pid);
    return NULL;
}

int64_t smaps_resident_bytes(const struct smaps *smaps, const struct mapping *mapping)
{
    uint64_t bytes = 0;
    int_map_get(&smaps->resident, mapping->start, &bytes);
    return (int64_t)bytes;
}

void smaps_free(struct smaps *smaps)
{
    maps_free(&smaps->maps);
    int_map_free(&smaps->resident);
}
