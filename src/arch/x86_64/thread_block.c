/* Both libcs begin a thread's block, at the thread pointer, with its own address and its vector's.
 */
#include "arch/thread_block.h"

#include <string.h>

#include "arch/words.h"

#define VECTOR_OFFSET 8
#define GLIBC_SELF_OFFSET 16
#define GLIBC_TID_OFFSET 0x2d0
#define MUSL_TID_OFFSET 0x30
#define OLD_MUSL_TID_OFFSET 0x38 /* before 1.2.2 */
#define ALIGNMENT 64

/* How far into glibc's block each of these lies at most. */
#define TID_REACH 1024
#define ROBUST_LIST_REACH 1536
#define JOIN_WORD_REACH 2048 /* less than the size of the block, and more than is needed */
#define END_REACH 4096

static bool is_glibc_block(const unsigned char *bytes, uint64_t address)
{
    return word_at(bytes) == address && word_at(bytes + GLIBC_SELF_OFFSET) == address;
}

static bool read_block(const struct memory_reader *memory, uint64_t thread_pointer, int32_t tid,
                       struct thread_block *block_ret)
{
    unsigned char bytes[TID_REACH];
    size_t size = memory->read(memory->source, thread_pointer, bytes, sizeof(bytes));
    if (size < OLD_MUSL_TID_OFFSET + sizeof(tid) || word_at(bytes) != thread_pointer)
        return false;
    bool is_glibc = size >= GLIBC_TID_OFFSET + sizeof(tid) &&
                    is_glibc_block(bytes, thread_pointer) &&
                    int32_at(bytes + GLIBC_TID_OFFSET) == tid;
    *block_ret = (struct thread_block){
        .handle = thread_pointer,
        .vector = word_at(bytes + VECTOR_OFFSET),
        .tid_offset = is_glibc                                   ? GLIBC_TID_OFFSET
                      : int32_at(bytes + MUSL_TID_OFFSET) == tid ? MUSL_TID_OFFSET
                                                                 : OLD_MUSL_TID_OFFSET,
        .is_glibc = is_glibc,
    };
    return int32_at(bytes + block_ret->tid_offset) == tid;
}

static uint64_t pointer_of(const struct memory_reader *memory, uint64_t handle)
{
    return memory_reader_word(memory, handle) == handle ? handle : 0;
}

static uint32_t tid_of(const struct memory_reader *memory, uint64_t handle)
{
    unsigned char bytes[GLIBC_TID_OFFSET + sizeof(int32_t)];
    bool is_block = handle && handle % ALIGNMENT == 0 &&
                    memory_reader_read(memory, handle, bytes, sizeof(bytes)) &&
                    is_glibc_block(bytes, handle);
    return is_block ? (uint32_t)int32_at(bytes + GLIBC_TID_OFFSET) : 0;
}

/** Find the last block that starts in the @size bytes before @end. False if they are unreadable. */
static bool search_before(const struct memory_reader *memory, uint64_t end, size_t size,
                          uint64_t *block_ret)
{
    const size_t mark_bytes = GLIBC_SELF_OFFSET + sizeof(uint64_t);
    unsigned char bytes[END_REACH];
    *block_ret = 0;
    if (!memory_reader_read(memory, end - size, bytes, size))
        return false;
    for (size_t back = mark_bytes; back <= size && !*block_ret; back += sizeof(uint64_t)) {
        if ((end - back) % ALIGNMENT == 0 && is_glibc_block(bytes + size - back, end - back))
            *block_ret = end - back;
    }
    return true;
}

static uint64_t pointer_by_robust_list(const struct memory_reader *memory, uint64_t head)
{
    uint64_t block;
    search_before(memory, head, ROBUST_LIST_REACH, &block);
    return block;
}

static uint64_t handle_by_join_word(const struct memory_reader *memory, uint64_t address)
{
    uint64_t block, end = address & ~UINT64_C(7);
    /* What lies before the block need not be mapped. */
    if (!search_before(memory, end, JOIN_WORD_REACH, &block))
        search_before(memory, end, JOIN_WORD_REACH / 2, &block);
    return block;
}

static uint64_t pointer_by_stack_end(const struct memory_reader *memory, uint64_t end)
{
    uint64_t block;
    search_before(memory, end, END_REACH, &block);
    return block;
}

static uint64_t stack_end_of(const struct memory_reader *memory, uint64_t thread_pointer)
{
    (void)memory;
    return thread_pointer + JOIN_WORD_REACH;
}

const struct thread_block_layout x86_64_thread_blocks = {
    .alignment = ALIGNMENT,
    /* glibc has an array for each 32 keys. musl has one, whose pointer moved in 1.2.2. */
    .key_places = {0x510, 0x518, 0x520, 128, 136},
    .read = read_block,
    .pointer_of = pointer_of,
    .tid_of = tid_of,
    .pointer_by_robust_list = pointer_by_robust_list,
    .handle_by_join_word = handle_by_join_word,
    .pointer_by_stack_end = pointer_by_stack_end,
    .stack_end_of = stack_end_of,
};
