/*
 * Both libcs end a thread's block at the thread pointer, and have the variables follow a gap:
 *
 *     handle                     thread pointer
 *     | glibc's block ...        | vector, 0 | variables of the first module ...
 *     | musl's block ..., vector | unused    | variables of the first module ...
 *
 * glibc's block has had many sizes, while the fields that we read have kept their places from its
 * start. Nothing in it holds its own address. Its mark is instead the pointer to the first array of
 * pthread_setspecific()'s values, which is part of the block.
 */
#include "arch/thread_block.h"

#include <string.h>

#include "arch/words.h"
#include "util/macros.h"

#define WORD sizeof(uint64_t)
#define GAP_BYTES 16
#define MAX_MODULES (1 << 20)

#define GLIBC_ALIGNMENT 16
#define GLIBC_MIN_BYTES 0x6f0
#define GLIBC_MAX_BYTES 0x900 /* the largest so far has less than 0x800 */
#define GLIBC_TID_OFFSET 0xd0
#define GLIBC_ROBUST_LIST_OFFSET 0xe0
#define GLIBC_FIRST_KEYS_OFFSET 0x110
#define GLIBC_MARK_OFFSET 0x310
#define GLIBC_STACK_OFFSET 0x490 /* its start, and then its size */
#define GLIBC_VECTOR_ENTRY_BYTES 16
#define GLIBC_MIN_VECTOR_LENGTH 14
#define GLIBC_UNALLOCATED UINT64_MAX

#define MUSL_MAX_BYTES 0xe0

/* The variables lie between a block and the end of its stack's memory. More are rare. */
#define MAX_VARIABLES_BYTES (64 * KIB)
#define SEARCH_STEP_BYTES (4 * KIB)

static const struct musl_layout {
    uint32_t size, tid_offset;
} musl_layouts[] = {
    {0xc8, 0x20}, /* since 1.2.2 */
    {MUSL_MAX_BYTES, 0x38},
};

/** The handle of the last of glibc's blocks that has its mark in the copy of @start, or 0. */
static uint64_t find_mark(const unsigned char *bytes, size_t size, uint64_t start)
{
    for (size_t end = size; end >= WORD; end -= WORD) {
        uint64_t handle = start + end - WORD - GLIBC_MARK_OFFSET;
        if (handle % GLIBC_ALIGNMENT == 0 &&
            word_at(bytes + end - WORD) == handle + GLIBC_FIRST_KEYS_OFFSET)
            return handle;
    }
    return 0;
}

static bool has_mark(const struct memory_reader *memory, uint64_t handle)
{
    return handle && handle % GLIBC_ALIGNMENT == 0 &&
           memory_reader_word(memory, handle + GLIBC_MARK_OFFSET) ==
               handle + GLIBC_FIRST_KEYS_OFFSET;
}

/** With the variables that follow it, @thread_pointer is aligned as strictly as any of them. */
static bool is_glibc_vector(const struct memory_reader *memory, uint64_t vector,
                            uint64_t thread_pointer)
{
    struct {
        uint64_t value, to_free; /* older releases have a flag for static storage instead */
    } entries[3];                /* the length, a generation, and the first module */
    if (!vector ||
        !memory_reader_read(memory, vector - GLIBC_VECTOR_ENTRY_BYTES, entries, sizeof(entries)))
        return false;
    uint64_t distance = entries[2].value - thread_pointer;
    bool has_header = entries[0].value >= GLIBC_MIN_VECTOR_LENGTH &&
                      entries[0].value < MAX_MODULES && entries[1].value < UINT32_MAX &&
                      !entries[0].to_free && !entries[1].to_free;
    bool is_above =
        distance >= GAP_BYTES && distance - GAP_BYTES < (thread_pointer & -thread_pointer);
    /* Some releases before 2.25 enter even a static block only when it is first asked for. */
    return has_header && entries[2].to_free <= 1 &&
           (is_above || entries[2].value == GLIBC_UNALLOCATED);
}

static uint64_t glibc_pointer_of(const struct memory_reader *memory, uint64_t handle)
{
    unsigned char bytes[GLIBC_MAX_BYTES + GAP_BYTES - GLIBC_MIN_BYTES];
    if (!has_mark(memory, handle))
        return 0;
    uint64_t start = handle + GLIBC_MIN_BYTES;
    size_t size = memory->read(memory->source, start, bytes, sizeof(bytes));
    for (size_t at = 0; at + GAP_BYTES <= size; at += GLIBC_ALIGNMENT) {
        if (!word_at(bytes + at + WORD) && is_glibc_vector(memory, word_at(bytes + at), start + at))
            return start + at;
    }
    return 0;
}

static uint64_t musl_pointer_of(const struct memory_reader *memory, uint64_t handle)
{
    if (!handle || memory_reader_word(memory, handle) != handle)
        return 0;
    /* A vector begins with its length. Where the newer layout has one, the older may have text. */
    for (size_t i = 0; i < ARRAY_SIZE(musl_layouts); i++) {
        uint64_t end = handle + musl_layouts[i].size, length;
        uint64_t vector = memory_reader_word(memory, end - WORD);
        if (vector && memory_reader_read(memory, vector, &length, WORD) && length < MAX_MODULES)
            return end;
    }
    return 0;
}

static uint64_t pointer_of(const struct memory_reader *memory, uint64_t handle)
{
    return glibc_pointer_of(memory, handle) ?: musl_pointer_of(memory, handle);
}

/** A copy of what lies below a thread pointer, and of the word at it. */
struct block_copy {
    uint64_t start;
    size_t size; /* up to the thread pointer */
    unsigned char bytes[GLIBC_MAX_BYTES + WORD];
};

static bool copy_block(const struct memory_reader *memory, uint64_t thread_pointer,
                       struct block_copy *copy)
{
    /* What lies before the block need not be mapped. If it is not, a page starts with the block. */
    uint64_t page = (thread_pointer - 1) & -(uint64_t)(4 * KIB);
    copy->start = thread_pointer - GLIBC_MAX_BYTES;
    copy->size = GLIBC_MAX_BYTES;
    if (memory_reader_read(memory, copy->start, copy->bytes, copy->size + WORD))
        return true;
    copy->start = page;
    copy->size = thread_pointer - page;
    return copy->size < GLIBC_MAX_BYTES &&
           memory_reader_read(memory, copy->start, copy->bytes, copy->size + WORD);
}

static uint64_t find_glibc_handle(const struct block_copy *copy)
{
    if (copy->size < GLIBC_MIN_BYTES)
        return 0;
    return find_mark(copy->bytes + GLIBC_MARK_OFFSET, copy->size - GLIBC_MIN_BYTES + WORD,
                     copy->start + GLIBC_MARK_OFFSET);
}

static bool read_block(const struct memory_reader *memory, uint64_t thread_pointer, int32_t tid,
                       struct thread_block *block_ret)
{
    struct block_copy copy;
    if (thread_pointer % WORD || !copy_block(memory, thread_pointer, &copy))
        return false;
    const unsigned char *end = copy.bytes + copy.size;
    uint64_t handle = find_glibc_handle(&copy);
    if (handle) {
        *block_ret = (struct thread_block){handle, word_at(end), GLIBC_TID_OFFSET, true};
        return int32_at(copy.bytes + (handle - copy.start) + GLIBC_TID_OFFSET) == tid;
    }
    for (size_t i = 0; i < ARRAY_SIZE(musl_layouts); i++) {
        const struct musl_layout *layout = &musl_layouts[i];
        handle = thread_pointer - layout->size;
        if (layout->size > copy.size || word_at(end - layout->size) != handle)
            continue;
        *block_ret = (struct thread_block){handle, word_at(end - WORD), layout->tid_offset, false};
        return int32_at(end - layout->size + layout->tid_offset) == tid;
    }
    return false;
}

static uint32_t tid_of(const struct memory_reader *memory, uint64_t handle)
{
    return has_mark(memory, handle)
               ? (uint32_t)memory_reader_word(memory, handle + GLIBC_TID_OFFSET)
               : 0;
}

static uint64_t pointer_by_robust_list(const struct memory_reader *memory, uint64_t head)
{
    return glibc_pointer_of(memory, head - GLIBC_ROBUST_LIST_OFFSET);
}

/* That word is the id, or since 2.43 one that lies between the mark and the stack's bounds. */
static uint64_t handle_by_join_word(const struct memory_reader *memory, uint64_t address)
{
    if (has_mark(memory, address - GLIBC_TID_OFFSET))
        return address - GLIBC_TID_OFFSET;
    unsigned char bytes[GLIBC_STACK_OFFSET - GLIBC_MARK_OFFSET];
    uint64_t start = (address & -WORD) - sizeof(bytes);
    return memory_reader_read(memory, start, bytes, sizeof(bytes))
               ? find_mark(bytes, sizeof(bytes), start)
               : 0;
}

/** 0 for the main thread, whose block is not on its stack. */
static uint64_t recorded_stack_end(const struct memory_reader *memory, uint64_t handle)
{
    struct {
        uint64_t start, size;
    } stack;
    return memory_reader_read(memory, handle + GLIBC_STACK_OFFSET, &stack, sizeof(stack)) &&
                   stack.start && handle - stack.start < stack.size
               ? stack.start + stack.size
               : 0;
}

static uint64_t pointer_by_stack_end(const struct memory_reader *memory, uint64_t end)
{
    unsigned char bytes[SEARCH_STEP_BYTES];
    for (size_t back = sizeof(bytes); back <= MAX_VARIABLES_BYTES + sizeof(bytes) &&
                                      memory_reader_read(memory, end - back, bytes, sizeof(bytes));
         back += sizeof(bytes)) {
        uint64_t handle = find_mark(bytes, sizeof(bytes), end - back);
        if (handle)
            return recorded_stack_end(memory, handle) == end ? glibc_pointer_of(memory, handle) : 0;
    }
    return 0;
}

static uint64_t stack_end_of(const struct memory_reader *memory, uint64_t thread_pointer)
{
    struct block_copy copy;
    uint64_t handle = copy_block(memory, thread_pointer, &copy) ? find_glibc_handle(&copy) : 0;
    return MAX(handle ? recorded_stack_end(memory, handle) : 0, thread_pointer + GAP_BYTES);
}

const struct thread_block_layout aarch64_thread_blocks = {
    .alignment = WORD, /* musl asks for no more */
    /* glibc has an array for each 32 keys. musl has one, whose pointer moved in 1.2.2. */
    .key_places = {GLIBC_MARK_OFFSET, GLIBC_MARK_OFFSET + WORD, GLIBC_MARK_OFFSET + 2 * WORD, 112,
                   136},
    .read = read_block,
    .pointer_of = pointer_of,
    .tid_of = tid_of,
    .pointer_by_robust_list = pointer_by_robust_list,
    .handle_by_join_word = handle_by_join_word,
    .pointer_by_stack_end = pointer_by_stack_end,
    .stack_end_of = stack_end_of,
};
