#include "proc/proc_text.h"

#include <stdlib.h>
#include <string.h>

#include "util/macros.h"

/** Read up to @count numbers from one line, and return how many there were. */
static size_t parse_numbers(const char *text, int base, uint64_t *numbers, size_t count)
{
    size_t found = 0;
    for (char *end; found < count && *text != '\n'; text = end) {
        numbers[found] = strtoull(text, &end, base);
        if (end == text)
            break;
        found++;
    }
    return found;
}

bool proc_parse_stat(const char *text, struct proc_stat *stat_ret)
{
    /* The name may hold anything, parentheses too, but nothing after it does. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;

    enum {
        FIRST = 4, /* fields are numbered as in proc(5) */
        LAST = 39
    };
    uint64_t field[LAST + 1];
    if (parse_numbers(close + 3, 10, field + FIRST, LAST - FIRST + 1) != LAST - FIRST + 1)
        return false;
    *stat_ret = (struct proc_stat){
        .state = close[2],
        .parent = (pid_t)field[4],
        .flags = field[9],
        .minor_faults = field[10],
        .children_faults = field[11],
        .major_faults = field[12],
        .system_ticks = field[15],
        .cpu_ticks = field[14] + field[15],
        .children_cpu_ticks = field[16] + field[17],
        .thread_count = field[20],
        .start_ticks = field[22],
        .program = {field[26], field[28]},
        .blocked_signals = field[32],
        .ignored_signals = field[33],
        .caught_signals = field[34],
        .cpu = (int)field[39],
    };
    memcpy(stat_ret->name, open + 1, MIN(close - open - 1, PROC_NAME_SIZE - 1));
    return true;
}

bool proc_parse_schedstat(const char *text, struct proc_schedstat *schedstat_ret)
{
    uint64_t field[3];
    if (parse_numbers(text, 10, field, 3) != 3)
        return false;
    *schedstat_ret = (struct proc_schedstat){field[0], field[1], field[2]};
    return true;
}

bool proc_parse_syscall(const char *text, struct syscall_state *syscall_ret, uint64_t *sp_ret,
                        uint64_t *pc_ret)
{
    uint64_t field[SYSCALL_ARGUMENTS + 3];
    size_t count = parse_numbers(text, 0, field, ARRAY_SIZE(field));
    *syscall_ret = (struct syscall_state){.number = SYSCALL_NONE};
    if (count == ARRAY_SIZE(field)) {
        syscall_ret->number = (int64_t)field[0];
        memcpy(syscall_ret->arguments, field + 1, sizeof(syscall_ret->arguments));
    } else if (count != 3) {
        return false;
    }
    *sp_ret = field[count - 2];
    *pc_ret = field[count - 1];
    return true;
}

const char *proc_status_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

int64_t proc_status_last_number(const char *text, const char *key, int64_t fallback)
{
    uint64_t numbers[33]; /* pid namespaces nest 32 deep */
    const char *field = proc_status_field(text, key);
    size_t count = field ? parse_numbers(field, 10, numbers, ARRAY_SIZE(numbers)) : 0;
    return count ? (int64_t)numbers[count - 1] : fallback;
}

static uint64_t status_mask(const char *text, const char *key, uint64_t fallback)
{
    const char *field = proc_status_field(text, key);
    return field ? strtoull(field, NULL, 16) : fallback;
}

bool proc_parse_status(const char *text, struct proc_status *status_ret)
{
    const char *queue = proc_status_field(text, "SigQ") ?: "";
    char *slash;
    *status_ret = (struct proc_status){
        .voluntary_switches = proc_status_last_number(text, "voluntary_ctxt_switches", 0),
        .forced_switches = proc_status_last_number(text, "nonvoluntary_ctxt_switches", -1),
        .blocked_signals = status_mask(text, "SigBlk", UINT64_MAX),
        .caught_signals = status_mask(text, "SigCgt", 0),
        .pending_signals = status_mask(text, "SigPnd", 0),
        .shared_signals = status_mask(text, "ShdPnd", 0),
        .queued_signals = strtoull(queue, &slash, 10),
        .descriptor_slots = proc_status_last_number(text, "FDSize", INT64_MAX),
        .has_seccomp = proc_status_last_number(text, "Seccomp", 0) != 0,
    };
    status_ret->signal_limit = *slash == '/' ? strtoull(slash + 1, NULL, 10) : 0;
    return status_ret->forced_switches >= 0;
}
