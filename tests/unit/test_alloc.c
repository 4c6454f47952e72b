/* The parts of reading allocation counters and sites that need no other process. */
#include "../fuzz/preload_memory.h"
#include "alloc/preload_footprint.h"
#include "arch/tls.h"
#include "recorder/allocation_account.h"
#include "runtime/dotnet/context.h"
#include "runtime/dotnet/contract.h"
#include "unit.h"
#include "util/clock.h"
#include "util/random.h"

static const char contract_text[] =
    "{\"types\": {\"Thread\": {\"OSId\": 296, \"RuntimeThreadLocals\": 32, \"LinkNext\": [112, "
    "\"pointer\"]}, \"ThreadStore\": {\"FirstThreadLink\": 88}, \"RuntimeThreadLocals\": "
    "{\"AllocContext\": 16}, \"EEAllocContext\": {\"GCAllocationContext\": 8}, \"GCAllocContext\": "
    "{\"Pointer\": 0, \"Limit\": 8}}, \"globals\": {\"ThreadStore\": [[3], \"pointer\"]}, "
    "\"contracts\": {\"Thread\": 1}}";

START_TEST(a_contract_gives_the_offsets)
{
    struct dotnet_contract contract;
    ck_assert_ptr_null(dotnet_contract_parse(contract_text, strlen(contract_text), &contract));
    struct dotnet_contract expected = {.store_index = 3,
                                       .first_link = 88,
                                       .next_link = 112,
                                       .os_id = 296,
                                       .locals = 32,
                                       .context = 24};
    ck_assert_mem_eq(&contract, &expected, sizeof(contract));
}
END_TEST

START_TEST(a_changed_contract_is_refused_with_the_reason)
{
    static const char *const changes[][3] = {
        {"OSId", "OSXd", "Thread.OSId"},
        {"296", "-96", "Thread.OSId"},
        {"\"Limit\": 8", "\"Limit\": 9", "unknown allocation context"},
        {"\"Thread\": 1", "\"Thread\": 2", "unknown way"},
        {"[[3]", "[[ ]", "ThreadStore"},
        {"{\"types\"", "[\"types\"", "damaged"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        AUTO_FREE char *text = mem_strdup(contract_text);
        memcpy(strstr(text, changes[i][0]), changes[i][1], strlen(changes[i][1]));
        struct dotnet_contract contract;
        AUTO_ERROR struct error *error = dotnet_contract_parse(text, strlen(text), &contract);
        ck_assert_msg(error && strstr(error->message, changes[i][2]), "%s", changes[i][1]);
    }
}
END_TEST

START_TEST(a_context_that_is_half_updated_is_not_read)
{
    struct process self;
    ck_assert_ptr_null(process_open(getpid(), &self));
    const uint64_t whole[] = {0x10100, 0x12000, 0x8000, 500};
    const uint64_t new_limit[] = {0x10100, 0x7012000, 0x8000, 500};
    const uint64_t new_pointer[] = {0x7010000, 0x12000, 0x8000, 500};
    struct alloc_counters counters;
    ck_assert(dotnet_context_read(&self, (uintptr_t)whole, &counters));
    ck_assert_uint_eq(counters.bytes, 0x6100 + 500);
    ck_assert_uint_eq(counters.large_object_bytes, 500);
    ck_assert(!dotnet_context_read(&self, (uintptr_t)new_limit, &counters));
    ck_assert(!dotnet_context_read(&self, (uintptr_t)new_pointer, &counters));
    process_close(&self);
}
END_TEST

static const unsigned char context_code[] = {
    0x55, 0x48, 0x89, 0xe5,                         /* push %rbp; mov %rsp,%rbp */
    0x66, 0x48, 0x8d, 0x3d, 0x00, 0x10, 0x00, 0x00, /* lea 0x1000(%rip),%rdi */
    0x66, 0x66, 0x48, 0xe8, 0x00, 0x00, 0x00, 0x00, /* call __tls_get_addr */
    0x48, 0x8b, 0x08,                               /* mov (%rax),%rcx */
    0x48, 0x8b, 0x41, 0x70, 0x48, 0x03, 0x41, 0x68, /* mov 0x70(%rcx),%rax; add 0x68(%rcx),%rax */
    0x48, 0x2b, 0x41, 0x60, 0x48, 0x03, 0x41, 0x58, /* sub 0x60(%rcx),%rax; add 0x58(%rcx),%rax */
};

START_TEST(only_the_whole_sum_of_a_context_is_understood)
{
    struct context_access access;
    ck_assert(x86_64_tls.decode_context_access(context_code, sizeof(context_code), 0x500, &access));
    ck_assert_uint_eq(access.tls_index, 0x500 + 12 + 0x1000);
    ck_assert_uint_eq(access.context_offset, 0x58);

    for (size_t size = 1; size < sizeof(context_code); size++) {
        AUTO_FREE unsigned char *cut = memcpy(mem_alloc(size, 1), context_code, size);
        ck_assert(!x86_64_tls.decode_context_access(cut, size, 0, &access));
    }
    unsigned char moved[sizeof(context_code)];
    memcpy(moved, context_code, sizeof(moved));
    moved[sizeof(moved) - 1] = 0x50;
    ck_assert(!x86_64_tls.decode_context_access(moved, sizeof(moved), 0, &access));
}
END_TEST

START_TEST(a_field_address_is_found_in_each_form)
{
    static const struct {
        unsigned char code[8];
        uint64_t offset;
    } forms[] = {
        {{0x90, 0x48, 0x83, 0xc7, 0x10}, 0x10},        /* add $0x10,%rdi */
        {{0x90, 0x48, 0x81, 0xc7, 0x38, 0x03}, 0x338}, /* add $0x338,%rdi */
        {{0x90, 0x48, 0x8d, 0x47, 0x18}, 0x18},        /* lea 0x18(%rdi),%rax */
        {{0x90, 0x4c, 0x8d, 0x97, 0xa0, 0x03}, 0x3a0}, /* lea 0x3a0(%rdi),%r10 */
        {{0x90, 0x49, 0x8d, 0x47, 0x18}, 0},           /* lea 0x18(%r15),%rax */
        {{0xb8, 0x02, 0x00, 0x00, 0x00, 0xc3}, 0},     /* mov $ENOENT,%eax; ret */
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        uint64_t offset = 0;
        bool found = x86_64_tls.decode_field_address(forms[i].code, 8, &offset);
        ck_assert(found == (forms[i].offset != 0) && offset == forms[i].offset);
    }
}
END_TEST

START_TEST(figures_never_shrink_and_the_timeline_adds_up)
{
    struct stream stream = {0};
    struct sample_thread sampled = stream_new_thread(&stream, NULL);
    const struct profile_thread *thread = &sampled.figures;
    struct allocation_account account = allocation_account_open(&stream, &sampled);

    uint64_t seed = 1, first = 5000, truth = first;
    struct alloc_counters reading = alloc_counters_of(truth);
    ck_assert(allocation_account_enter(&account, &reading, 0));
    for (int step = 1; step <= 1000; step++) {
        int64_t before = thread->alloc.bytes;
        truth += random_below(&seed, 1000);
        reading.bytes = step % 7 ? truth : truth - random_below(&seed, 4000);
        ck_assert(allocation_account_enter(&account, &reading, step * NS_PER_MS));
        ck_assert_int_ge(thread->alloc.bytes, before);
    }
    reading.bytes = (uint64_t)-5;
    ck_assert(!allocation_account_enter(&account, &reading, NS_PER_S));

    int64_t sum = 0;
    for (int bucket = 0; bucket < TIMELINE_BUCKETS; bucket++)
        sum += thread->timeline.series[TIMELINE_ALLOC_BYTES][bucket];
    ck_assert_int_eq(sum, truth - first);
    ck_assert_int_eq(thread->alloc.bytes, truth - first);
    ck_assert_int_eq(thread->alloc.total_bytes, truth);
    ck_assert(!profile_known(thread->alloc.freed_bytes) && !profile_known(thread->alloc.soh_bytes));
    stream_free_thread(&stream, &sampled);
}
END_TEST

static uint64_t *entry_of(struct fake_library *fake, uint64_t serial)
{
    return &fake->memory->entries[serial * 997 % BLOCK_SLOTS];
}

/** Add a sample whose block is live, and whose weight is its serial. */
static void allocate(struct fake_library *fake, uint32_t stack_bytes)
{
    uint64_t serial = ++fake->memory->control.blocks.last_serial;
    *entry_of(fake, serial) = serial << BLOCK_SERIAL_SHIFT;
    struct site_trailer trailer = {serial, entry_of(fake, serial) - fake->memory->entries};
    fake_library_publish(fake, serial, stack_bytes, trailer);
}

START_TEST(just_the_blocks_in_the_table_are_listed)
{
    AUTO(fake_library_close) struct fake_library fake = fake_library_open();
    uint64_t seed = 1, ids[3001] = {0};
    for (int step = 0; step < 100; step++) {
        for (int i = 0; i < 30; i++)
            allocate(&fake, random_below(&seed, 8000));
        uint64_t last = fake.memory->control.blocks.last_serial;
        /* A freed block's slot may have gone to another at once. */
        for (int i = 0; i < 20; i++)
            *entry_of(&fake, 1 + random_below(&seed, last)) = i % 2 ? 0 : UINT64_MAX;

        fake_library_visit(&fake);
        ck_assert_uint_eq(fake.samples.count, 30);
        VEC_FOREACH (sample, &fake.samples)
            ids[sample->weight_bytes] = sample->block_id;
        size_t listed = 0;
        for (uint64_t serial = 1; serial <= last; serial++) {
            if (*entry_of(&fake, serial) >> BLOCK_SERIAL_SHIFT != serial)
                continue;
            ck_assert_uint_lt(listed, fake.ids.count);
            ck_assert_uint_eq(fake.ids.items[listed++], ids[serial]);
        }
        ck_assert_uint_eq(listed, fake.ids.count);
    }
    ck_assert(!fake.ring.lost && !fake.blocks.unfollowed_bytes);
}
END_TEST

START_TEST(a_block_that_the_library_dropped_is_neither_live_nor_freed)
{
    AUTO(fake_library_close) struct fake_library fake = fake_library_open();
    for (int i = 0; i < 4; i++)
        allocate(&fake, 100);
    fake.memory->control.blocks.dropped_serial = 2;
    *entry_of(&fake, 1) = *entry_of(&fake, 2) = *entry_of(&fake, 3) = 0;
    fake_library_visit(&fake);
    ck_assert_uint_eq(fake.ids.count, 1);
    ck_assert_int_eq(fake.blocks.unfollowed_bytes, 1 + 2);
}
END_TEST

START_TEST(overwritten_samples_are_counted_as_lost)
{
    AUTO(fake_library_close) struct fake_library fake = fake_library_open();
    for (int i = 0; i < 100; i++)
        allocate(&fake, 200000);
    fake_library_visit(&fake);
    ck_assert_uint_eq(fake.samples.count + fake.ring.lost, 100);
    ck_assert_uint_eq(fake.samples.count, (SITE_RING_BYTES - SITE_MAX_RECORD_BYTES) / 200064);
    ck_assert_uint_eq(fake.ids.count, fake.samples.count);
}
END_TEST

START_TEST(damaged_memory_of_the_library_is_read_safely)
{
    uint64_t seed = 1;
    size_t samples = 0;
    for (int round = 0; round < 40; round++) {
        struct fake_step steps[64];
        for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
            uint64_t value = random_next(&seed) >> random_below(&seed, 64);
            steps[i] = (struct fake_step){random_next(&seed), random_below(&seed, 64), value};
        }
        samples += exercise_preload_memory((const uint8_t *)steps, sizeof(steps));
    }
    ck_assert_uint_gt(samples, 40);
}
END_TEST

START_TEST(a_page_that_is_being_moved_is_in_the_footprint)
{
    const uint64_t present = UINT64_C(1) << 63, away = UINT64_C(1) << 62;
    const uint64_t pages[] = {present, present, away, away, away, 0};
    ck_assert_uint_eq(preload_footprint_count(pages, ARRAY_SIZE(pages), 0), 4);
    ck_assert_uint_eq(preload_footprint_count(pages, ARRAY_SIZE(pages), 2), 2);
    ck_assert_uint_eq(preload_footprint_count(pages, ARRAY_SIZE(pages), 900), 1);
}
END_TEST

UNIT_MAIN("alloc", a_page_that_is_being_moved_is_in_the_footprint, a_contract_gives_the_offsets,
          a_changed_contract_is_refused_with_the_reason, a_context_that_is_half_updated_is_not_read,
          only_the_whole_sum_of_a_context_is_understood, a_field_address_is_found_in_each_form,
          figures_never_shrink_and_the_timeline_adds_up, just_the_blocks_in_the_table_are_listed,
          a_block_that_the_library_dropped_is_neither_live_nor_freed,
          overwritten_samples_are_counted_as_lost, damaged_memory_of_the_library_is_read_safely)
