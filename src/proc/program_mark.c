#include "proc/program_mark.h"

#include <fcntl.h>

#include "util/descriptors.h"
#include "util/shortage.h"

/*
 * An open pagemap file stays with the memory that the process had, without keeping it alive. While
 * that memory has a user, the kernel refuses a read of less than one entry; afterwards every read
 * finds the end of the file. Neither answer takes a lock of the target's.
 */
static bool is_in_use(int memory_fd)
{
    char byte;
    return pread(memory_fd, &byte, 1, 0) < 0;
}

/** The stat file of a thread that has the program, or one in which the program is not known. */
static struct proc_stat read_live_stat(struct process *process)
{
    struct proc_stat stat;
    if (process_read_stat(process, process->live_tid, &stat) && program_id_known(stat.program))
        return stat;
    if (process_find_live_thread(process) && process_read_stat(process, process->live_tid, &stat))
        return stat;
    return (struct proc_stat){0};
}

struct program_mark program_mark_take(struct process *process)
{
    struct program_mark mark = {.memory_fd = process_open_entry(process, "pagemap", O_RDONLY)};
    struct proc_stat stat = read_live_stat(process);
    mark.id = stat.program;
    mark.is_forked = process->live_tid == process->pid && stat.flags & PROC_FLAG_FORKED_NO_EXEC;
    if (mark.memory_fd >= 0 && !is_in_use(mark.memory_fd))
        cleanup_close(&mark.memory_fd);
    return mark;
}

void program_mark_keep(struct program_mark *mark)
{
    descriptors_keep_spare(&mark->memory_fd, SPARE_FOR_ACCURACY);
}

void program_mark_close(struct program_mark *mark)
{
    descriptors_close_spare(&mark->memory_fd);
}

bool program_mark_matches(const struct program_mark *mark, const struct proc_stat *stat,
                          bool is_main_thread)
{
    if (mark->is_forked && is_main_thread && !(stat->flags & PROC_FLAG_FORKED_NO_EXEC))
        return false;
    return program_id_equal(mark->id, stat->program) &&
           (mark->memory_fd < 0 || is_in_use(mark->memory_fd));
}

bool program_mark_holds(const struct program_mark *mark, struct process *process)
{
    struct proc_stat stat = read_live_stat(process);
    if (!program_id_known(stat.program))
        return !stat.state && shortage_errno();
    return program_mark_matches(mark, &stat, process->live_tid == process->pid);
}
