#include "proc/kernel_trace.h"

#include <stdlib.h>
#include <string.h>

/** @frame is "xfs_ilock+0x9a/0xe0 [xfs]", or a bare address for code without a symbol. */
static struct kernel_place parse_frame(char *frame)
{
    char *rest = frame + strcspn(frame, "+ ");
    if (rest == frame || strncmp(rest, "+0x", 3) != 0)
        return (struct kernel_place){0};
    *rest = '\0';
    uint64_t offset = strtoull(rest + 1, &rest, 16);
    if (*rest != '/' || offset > KERNEL_MAX_FUNCTION_BYTES)
        return (struct kernel_place){0};
    char *module = strchr(rest, '[');
    return (struct kernel_place){frame, module ? strtok_r(module, "[] ", &rest) : NULL, offset};
}

bool kernel_trace_next(char **rest, struct kernel_place *place_ret)
{
    /* A line without its end was cut short, and so may its name be. */
    for (char *end; (end = strchr(*rest, '\n'));) {
        *end = '\0';
        char *frame = strstr(*rest, ">] ");
        *rest = end + 1;
        /* Older kernels close the list with this mark. */
        if (frame && strcmp(frame, ">] 0xffffffffffffffff") != 0) {
            *place_ret = parse_frame(frame + strlen(">] "));
            return true;
        }
    }
    return false;
}
