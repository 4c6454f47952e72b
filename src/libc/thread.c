#include "libc/thread.h"

#include <sys/syscall.h>

#include "arch/thread.h"

/* glibc has its robust list head within this of the start of the thread's block. */
#define ROBUST_LIST_REACH 1536

uint64_t libc_find_thread_pointer(struct process *process, pid_t tid)
{
    uint64_t head = 0;
    size_t head_size;
    unsigned char block[ROBUST_LIST_REACH];
    if (syscall(SYS_get_robust_list, tid, &head, &head_size) || !head ||
        !process_read(process, head - sizeof(block), block, sizeof(block)))
        return 0;
    return arch_thread.find_thread_pointer(block, sizeof(block), head - sizeof(block));
}
