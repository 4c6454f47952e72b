/* aarch64's thread blocks and thread-local storage, in memory that is laid out here. */
#include <string.h>

#include "arch/tls.h"
#include "unit.h"
#include "util/random.h"

#define BASE UINT64_C(0xffff80000000)
#define SIZE (32 * KIB)
#define TID 4321

/* The vectors lie first, and then comes the memory of a stack. */
#define VECTOR (BASE + 64)
#define STACK (BASE + 4096)
#define END (BASE + SIZE)

static unsigned char bytes[SIZE];
static uint64_t first_readable;

static size_t read_bytes(void *source, uint64_t address, void *buffer, size_t size)
{
    (void)source;
    if (address < BASE || address >= END || (address >= STACK && address < first_readable))
        return 0;
    size = MIN(size, END - address);
    memcpy(buffer, bytes + (address - BASE), size);
    return size;
}

static const struct memory_reader memory = {.read = read_bytes};
static const struct thread_block_layout *const layout = &aarch64_thread_blocks;

static void put(uint64_t address, uint64_t word)
{
    memcpy(bytes + (address - BASE), &word, sizeof(word));
}

/** With zeros, numbers, and pointers to anywhere but the first page. */
static void fill(uint64_t *seed)
{
    for (uint64_t at = BASE; at < END; at += 8) {
        uint64_t value = random_next(seed), kind = value >> 62;
        put(at, kind < 2    ? 0
                : kind == 2 ? value % 256
                            : STACK + 8 + value % (END - STACK) / 16 * 16);
    }
    first_readable = 0;
}

static uint64_t put_glibc_block(uint64_t pointer, uint64_t size, uint64_t alignment)
{
    uint64_t handle = pointer - size;
    put(handle + 0xd0, TID);
    put(handle + 0x310, handle + 0x110);
    put(handle + 0x490, STACK);
    put(handle + 0x498, END - STACK);
    /* Something like the pair at the thread pointer, which leads to no vector. */
    memset(bytes + (handle + 0x6e0 - BASE), 0, size - 0x6e0);
    put(pointer - 16, handle);
    put(handle + 16, 0);
    put(pointer, VECTOR);
    put(pointer + 8, 0);
    memset(bytes, 0, STACK - BASE);
    put(VECTOR - 16, 15);
    put(VECTOR + 16, pointer + alignment);
    return handle;
}

START_TEST(a_block_of_glibc_is_found_from_every_side_whatever_its_size)
{
    /* Of 2.17, 2.31, 2.41, 2.36 and 2.34. */
    static const uint64_t sizes[] = {0x6f0, 0x700, 0x720, 0x740, 0x7c0};
    uint64_t seed = 1;
    for (size_t round = 0; round < 200; round++) {
        fill(&seed);
        uint64_t alignment = UINT64_C(16) << random_next(&seed) % 8;
        uint64_t pointer = (END - 4096 - random_next(&seed) % 16384) & -alignment;
        uint64_t handle = put_glibc_block(pointer, sizes[round % ARRAY_SIZE(sizes)], alignment);

        struct thread_block block;
        ck_assert(!layout->read(&memory, pointer, TID + 1, &block));
        ck_assert(layout->read(&memory, pointer, TID, &block));
        ck_assert(block.is_glibc && block.handle == handle && block.vector == VECTOR);
        ck_assert_uint_eq(layout->pointer_of(&memory, handle), pointer);
        ck_assert_uint_eq(layout->pointer_by_robust_list(&memory, handle + 0xe0), pointer);
        ck_assert_uint_eq(layout->pointer_by_stack_end(&memory, END), pointer);
        ck_assert_uint_eq(layout->pointer_by_stack_end(&memory, END - 16), 0);
        ck_assert_uint_eq(layout->stack_end_of(&memory, pointer), END);
        ck_assert_uint_eq(layout->handle_by_join_word(&memory, handle + 0xd0), handle);
        ck_assert_uint_eq(layout->handle_by_join_word(&memory, handle + 0x428), handle);
        ck_assert_uint_eq(layout->handle_by_join_word(&memory, pointer + 16), 0);
        ck_assert_uint_eq(layout->tid_of(&memory, handle), TID);
        ck_assert_uint_eq(layout->tid_of(&memory, pointer), 0);

        put(VECTOR + 16, UINT64_MAX);
        ck_assert_uint_eq(layout->pointer_of(&memory, handle), pointer);
        put(VECTOR + 16, pointer - 16);
        ck_assert_uint_eq(layout->pointer_of(&memory, handle), 0);
    }
}
END_TEST

START_TEST(a_block_of_musl_is_read_at_the_start_of_a_mapping)
{
    static const struct {
        uint64_t size, tid_offset;
    } releases[] = {{0xc8, 0x20}, {0xe0, 0x38}};
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        memset(bytes, 0, sizeof(bytes));
        uint64_t handle = first_readable = STACK + 4096, pointer = handle + releases[i].size;
        put(handle, handle);
        put(handle + releases[i].tid_offset, TID);
        put(pointer - 8, VECTOR);

        struct thread_block block;
        ck_assert(!layout->read(&memory, pointer, TID + 1, &block));
        ck_assert(layout->read(&memory, pointer, TID, &block));
        ck_assert(!block.is_glibc && block.handle == handle && block.vector == VECTOR);
        ck_assert_uint_eq(layout->pointer_of(&memory, handle), pointer);
        ck_assert_uint_eq(layout->tid_of(&memory, handle), 0);
    }
}
END_TEST

START_TEST(other_memory_is_no_thread)
{
    uint64_t seed = 2;
    for (size_t round = 0; round < 20; round++) {
        fill(&seed);
        struct thread_block block;
        for (uint64_t at = BASE + round % 2 * 8; at < END + 64; at += 16)
            ck_assert(!layout->read(&memory, at, TID, &block) && !layout->tid_of(&memory, at) &&
                      !layout->pointer_by_robust_list(&memory, at));
    }
}
END_TEST

static bool is_static(uint32_t first, uint32_t second, uint32_t third)
{
    const uint32_t code[] = {first, second, third};
    memcpy(bytes, code, sizeof(code));
    return aarch64_tls.is_static_descriptor(&memory, (const uint64_t[]){BASE, 0x4302a0});
}

START_TEST(a_descriptor_is_told_by_its_function)
{
    ck_assert(is_static(0xf9400400, 0xd65f03c0, 0));          /* ldr x0, [x0, #8]; ret */
    ck_assert(is_static(0xd503245f, 0xf9400400, 0xd65f03c0)); /* after bti c */
    /* stp x1, x2, [sp, #-32]!; mrs x1, tpidr_el0; ldr x0, [x0, #8] */
    ck_assert(!is_static(0xa9be0be1, 0xd53bd041, 0xf9400400));
}
END_TEST

START_TEST(a_field_address_is_found_in_each_form)
{
    static const struct {
        uint32_t code[4];
        uint64_t offset;
    } forms[] = {
        /* paciasp; sub sp, sp, #0x30; add x29, sp, #0x20; add x0, x0, #0x3f0 */
        {{0xd503233f, 0xd100c3ff, 0x910083fd, 0x910fc000}, 0x3f0},
        /* mov x2, x0; mov w0, #1; cbnz x5, .+64; add x0, x2, #0x378 */
        {{0xaa0003e2, 0x52800020, 0xb5000205, 0x910de040}, 0x378},
        /* mov w0, #1; add x0, x0, #0x3f0 */
        {{0x52800020, 0x910fc000}, 0},
        /* ret; add x0, x0, #0x3f0 */
        {{0xd65f03c0, 0x910fc000}, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        uint64_t offset = 0;
        bool found = aarch64_tls.decode_field_address((const unsigned char *)forms[i].code,
                                                      sizeof(forms[i].code), &offset);
        ck_assert(found == (forms[i].offset != 0) && offset == forms[i].offset);
    }
}
END_TEST

UNIT_MAIN("thread_blocks", a_block_of_glibc_is_found_from_every_side_whatever_its_size,
          a_block_of_musl_is_read_at_the_start_of_a_mapping, other_memory_is_no_thread,
          a_descriptor_is_told_by_its_function, a_field_address_is_found_in_each_form)
