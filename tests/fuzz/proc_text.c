/* The parsers of /proc's text files, and of the values of options. */
#include "proc/proc_text.h"
#include "proc/maps.h"
#include "util/text.h"
#include "util/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    struct syscall_state call;
    uint64_t sp, pc;
    int64_t number;
    proc_parse_stat(text, &(struct proc_stat){0});
    proc_parse_schedstat(text, &(struct proc_schedstat){0});
    proc_parse_status(text, &(struct proc_status){0});
    proc_parse_syscall(text, &call, &sp, &pc);
    proc_status_last_number(text, "NSpid", 0);
    units_parse_duration(text, &number);
    units_parse_integer(text, 0, INT64_MAX, &number);
    free(text_printable(text));
    free(text_repair_utf8(text));

    struct maps maps = {0};
    maps_parse(text, &maps);
    VEC_FOREACH (mapping, &maps.mappings) {
        if (maps_find(&maps, mapping->start) != mapping)
            abort();
    }
    maps_free(&maps);
    return 0;
}
