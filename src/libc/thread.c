#include "libc/thread.h"

#include <sys/syscall.h>

#include "arch/thread.h"

/* glibc has its robust list head within this of the start of the thread's block. */
#define ROBUST_LIST_REACH 1536
#define GLIBC_TID_OFFSET 0x2d0
#define KEY_ARRAY_WORDS 64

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

pid_t libc_tid_of(struct process *process, uint64_t thread_pointer)
{
    struct {
        unsigned char head[GLIBC_TID_OFFSET];
        uint32_t tid;
    } block;
    bool is_block = thread_pointer && libc_may_own_thread(thread_pointer) &&
                    process_read(process, thread_pointer, &block, sizeof(block)) &&
                    arch_thread.find_thread_pointer(block.head, sizeof(block.head),
                                                    thread_pointer) == thread_pointer;
    return is_block && libc_is_tid(block.tid) ? (pid_t)block.tid : 0;
}

bool libc_find_key(struct process *process, uint64_t thread_pointer, uint64_t value,
                   struct libc_key *key_ret)
{
    /* glibc has an array for each 32 keys. musl has one, whose pointer has moved between releases.
     */
    static const int32_t places[] = {0x510, 0x518, 0x520, 128, 136};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        uint64_t array, values[KEY_ARRAY_WORDS];
        if (!process_read(process, thread_pointer + places[i], &array, sizeof(array)))
            continue;
        size_t count = process_read_some(process, array, values, sizeof(values)) / sizeof(value);
        for (size_t k = 0; k < count; k++) {
            *key_ret = (struct libc_key){places[i], (int32_t)(k * sizeof(value))};
            if (values[k] == value)
                return true;
        }
    }
    return false;
}
