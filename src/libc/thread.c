#include "libc/thread.h"

#include <sys/syscall.h>

#define KEY_ARRAY_WORDS 64

static size_t read_process(void *process, uint64_t address, void *buffer, size_t size)
{
    return process_read_some(process, address, buffer, size);
}

struct memory_reader libc_memory(struct process *process)
{
    return (struct memory_reader){read_process, process};
}

bool libc_read_block(struct process *process, const struct libc_thread *thread,
                     struct thread_block *block_ret)
{
    struct memory_reader memory = libc_memory(process);
    return arch_thread_blocks.read(&memory, thread->thread_pointer, thread->ns_tid, block_ret);
}

uint64_t libc_find_thread_pointer(struct process *process, pid_t tid)
{
    uint64_t head = 0;
    size_t head_size;
    if (syscall(SYS_get_robust_list, tid, &head, &head_size) || !head)
        return 0;
    struct memory_reader memory = libc_memory(process);
    return arch_thread_blocks.pointer_by_robust_list(&memory, head);
}

uint64_t libc_thread_pointer_of(struct process *process, uint64_t handle)
{
    struct memory_reader memory = libc_memory(process);
    return arch_thread_blocks.pointer_of(&memory, handle);
}

pid_t libc_tid_of(struct process *process, uint64_t handle)
{
    struct memory_reader memory = libc_memory(process);
    uint32_t tid = arch_thread_blocks.tid_of(&memory, handle);
    return libc_is_tid(tid) ? (pid_t)tid : 0;
}

pid_t libc_tid_by_example(struct process *process, const struct libc_thread *example,
                          uint64_t handle)
{
    struct thread_block block;
    uint32_t tid;
    /* A block loses the id when its thread ends. */
    return libc_read_block(process, example, &block) && libc_thread_pointer_of(process, handle) &&
                   process_read(process, handle + block.tid_offset, &tid, sizeof(tid)) &&
                   libc_is_tid(tid)
               ? (pid_t)tid
               : 0;
}

bool libc_find_key(struct process *process, uint64_t handle, uint64_t value,
                   struct libc_key *key_ret)
{
    uint64_t thread_pointer = libc_thread_pointer_of(process, handle);
    int32_t to_handle = (int32_t)(handle - thread_pointer);
    for (size_t i = 0; thread_pointer && i < THREAD_KEY_PLACES; i++) {
        int32_t place = arch_thread_blocks.key_places[i];
        uint64_t array, values[KEY_ARRAY_WORDS];
        if (!process_read(process, handle + place, &array, sizeof(array)))
            continue;
        size_t count = process_read_some(process, array, values, sizeof(values)) / sizeof(value);
        for (size_t k = 0; k < count; k++) {
            *key_ret =
                (struct libc_key){to_handle + place, (int32_t)(k * sizeof(value)), to_handle};
            if (values[k] == value)
                return true;
        }
    }
    return false;
}
