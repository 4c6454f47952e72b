/* From the kernel's addresses and texts to frames. */
#include <inttypes.h>

#include "../fuzz/exercise.h"
#include "../fuzz/kernel_text.h"
#include "recorder/kernel_frames.h"
#include "recorder/stack_builder.h"
#include "unit.h"

#define TEXT UINT64_C(0xffffffff9a000000)
#define MODULES UINT64_C(0xffffffffc0100000)

static const char symbols[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffffffff9a000100 T vfs_read\n"
                              "ffffffff9a000100 T alias_of_vfs_read\n"
                              "ffffffff9a002000 t pipe_read.isra.0\n"
                              "ffffffff9a002100 W weak\n"
                              "ffffffff9a009000 T __end_of_some_section\n"
                              "ffffffff9a009000 T _etext\n"
                              "ffffffff9a200000 D jiffies\n"
                              "ffffffffc0102080 t xfs_last\t[xfs]\n"
                              "ffffffffc0100000 t xfs_ilock\t[xfs]\n"
                              "ffffffffc0110000 d xfs_params\t[xfs]\n"
                              "ffffffffc0200040 t bpf_prog_1234_filter\t[bpf]\n";

static const char trace[] = "[<0>] xfs_ilock+0x9a/0x2080 [xfs]\n"
                            "[<0>] 0xffffffffc0300123\n"
                            "[<0>] 0xffffffffc0300456\n"
                            "[<0>] pipe_read.isra.0+0x100/0x100\n"
                            "[<0>] vfs_read+0x20/0x1f00\n"
                            "[<0>] 0xffffffffffffffff\n"
                            "[<0>] cut_sho";

static const uint64_t chain[] = {TEXT + 0x2100,      MODULES + 0x9a, MODULES + 0x200123,
                                 MODULES + 0x200456, TEXT + 0x2100,  TEXT + 0x120};

START_TEST(an_address_is_named_only_inside_a_function)
{
    static const struct {
        uint64_t address;
        const char *symbol, *module;
    } cases[] = {
        {8, NULL, NULL},
        {TEXT + 0xff, NULL, NULL},
        {TEXT + 0x100, "vfs_read", NULL},
        {TEXT + 0x1fff, "vfs_read", NULL},
        {TEXT + 0x8fff, "weak", NULL},
        {TEXT + 0x9000, NULL, NULL},
        {TEXT + 0x200008, NULL, NULL},
        {MODULES + 0x207f, "xfs_ilock", "xfs"},
        {MODULES + 0x2fff, "xfs_last", "xfs"},
        {MODULES + 0x3000, NULL, NULL},
        {MODULES + 0x100048, NULL, NULL},
        {UINT64_MAX, NULL, NULL},
    };
    AUTO(kallsyms_free) struct kallsyms table = exercise_kallsyms_from(symbols, strlen(symbols));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct kernel_place place = kallsyms_find(&table, cases[i].address, false);
        ck_assert_pstr_eq(place.symbol, cases[i].symbol);
        ck_assert_pstr_eq(place.module, cases[i].module);
    }
}
END_TEST

START_TEST(symbols_in_any_order_agree_with_a_plain_search)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round, starts[20];
        char text[ARRAY_SIZE(starts) * 32], *end = text;
        for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
            starts[i] = TEXT + random_below(&seed, 100);
            end += sprintf(end, "%" PRIx64 " t %zu\n", starts[i], i);
        }
        AUTO(kallsyms_free) struct kallsyms table = exercise_kallsyms_from(text, end - text);
        for (uint64_t address = TEXT; address < TEXT + 100; address++) {
            long best = -1;
            for (long i = 0; i < (long)ARRAY_SIZE(starts); i++) {
                if (starts[i] <= address && (best < 0 || starts[i] > starts[best]))
                    best = i;
            }
            const char *found = kallsyms_find(&table, address, false).symbol;
            ck_assert_int_eq(found ? strtol(found, NULL, 10) : -1, best);
        }
    }
}
END_TEST

START_TEST(an_overlong_line_names_nothing_and_ends_the_function_before_it)
{
    AUTO_FREE char *text = mem_printf("1000 t first\n1010 t %0*d t tail\n", 5000, 1020);
    AUTO(kallsyms_free) struct kallsyms table = exercise_kallsyms_from(text, strlen(text));
    ck_assert_pstr_eq(kallsyms_find(&table, 0x100f, false).symbol, "first");
    ck_assert_ptr_null(kallsyms_find(&table, 0x1010, false).symbol);
    ck_assert_ptr_null(kallsyms_find(&table, 0x1020, false).symbol);
}
END_TEST

START_TEST(damaged_texts_give_sound_places)
{
    static const char telling[] = "\n\t +/[]>0x";
    size_t named = 0;
    for (uint64_t round = 0, seed = 1; round < 3000; round++) {
        AUTO_FREE char *text = mem_strdup(round % 2 ? symbols : trace);
        size_t size = strlen(text);
        for (int i = 0; i < 6; i++) {
            uint64_t byte = random_next(&seed);
            text[random_below(&seed, size)] =
                (char)(i % 2 ? byte : (uint64_t)telling[byte % sizeof(telling)]);
        }
        named += exercise_kernel_text(text, size - random_below(&seed, 20));
    }
    ck_assert_uint_gt(named, 3000);
}
END_TEST

static struct snapshot with_extra(uint32_t tag, const void *bytes, size_t size)
{
    return (struct snapshot){.extras = {{tag, size, bytes}}, .extra_count = 1};
}

struct setup {
    struct stream stream;
    int fd;
    char path[32];
    struct kernel_frames *kernel;
};

/** NULL stands for a kallsyms that cannot be opened. */
static void set_up(struct setup *setup, const char *kallsyms)
{
    *setup = (struct setup){{.catalog = catalog_new()},
                            .fd = kallsyms ? exercise_file(kallsyms, strlen(kallsyms)) : -1};
    sprintf(setup->path, "/proc/self/fd/%d", setup->fd);
    setup->kernel = kernel_frames_new(&setup->stream, setup->path);
}

static void tear_down(struct setup *setup)
{
    kernel_frames_free(setup->kernel);
    stream_free(&setup->stream);
    cleanup_close(&setup->fd);
}

static location_list frames_of(struct setup *setup, uint32_t tag, const void *bytes, size_t size)
{
    location_list locations = {0};
    struct snapshot snapshot = with_extra(tag, bytes, size);
    kernel_frames_append(setup->kernel, &snapshot, &locations);
    return locations;
}

static void assert_frames(const struct catalog *catalog, const uint32_t *locations, size_t count,
                          const char *expected)
{
    char text[400] = "", *end = text;
    for (size_t i = 0; i < count; i++) {
        const struct profile_location *location = &catalog->locations.items[locations[i]];
        bool in_kernel = location->language == LANGUAGE_KERNEL;
        end += sprintf(end, "%s%s+%" PRIx64 " ",
                       in_kernel ? catalog->modules.items[location->module].path : "user",
                       location->frame_count ? catalog->frames.items[location->first_frame].function
                                             : "",
                       location->address);
    }
    ck_assert_str_eq(text, expected);
}

START_TEST(a_chain_and_a_text_give_the_same_locations_and_no_address)
{
    AUTO(tear_down) struct setup setup;
    set_up(&setup, symbols);
    unsigned char unaligned[sizeof(chain) + 4] = {0};
    memcpy(unaligned + 1, chain, sizeof(chain));
    AUTO_VEC location_list running =
        frames_of(&setup, EXTRA_KERNEL_CHAIN, unaligned + 1, sizeof(chain) + 3);
    assert_frames(setup.stream.catalog, running.items, running.count,
                  "[kernel]weak+0 [kernel:xfs]xfs_ilock+9a [kernel]+0 [kernel]pipe_read+100 "
                  "[kernel]vfs_read+20 ");
    AUTO_VEC location_list blocked = frames_of(&setup, EXTRA_KERNEL_TEXT, trace, strlen(trace));
    ck_assert_uint_eq(blocked.count, running.count - 1);
    ck_assert_mem_eq(blocked.items, running.items + 1, blocked.count * sizeof(uint32_t));
    ck_assert_uint_eq(setup.stream.warnings.count, 0);
}
END_TEST

START_TEST(without_symbols_a_chain_is_unnamed_and_a_note_says_why)
{
    const char *files[] = {"0000000000000000 T _stext\n0000000000000000 T vfs_read\n", NULL};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO(tear_down) struct setup setup;
        set_up(&setup, files[i]);
        AUTO_VEC location_list blocked = frames_of(&setup, EXTRA_KERNEL_TEXT, trace, strlen(trace));
        ck_assert_uint_eq(blocked.count, 4);
        ck_assert_uint_eq(setup.stream.warnings.count, 0);

        AUTO_VEC location_list running =
            frames_of(&setup, EXTRA_KERNEL_CHAIN, chain, sizeof(chain));
        assert_frames(setup.stream.catalog, running.items, running.count, "[kernel]+0 ");
        ck_assert_uint_eq(setup.stream.warnings.count, 1);
        ck_assert_int_eq(setup.stream.warnings.items[0]->kind,
                         files[i] ? FINDING_KERNEL_SYMBOLS_HIDDEN
                                  : FINDING_KERNEL_SYMBOLS_UNREADABLE);
    }
}
END_TEST

START_TEST(a_replacing_snapshot_keeps_the_part_of_the_stack_that_it_lacks)
{
    AUTO(stream_free) struct stream stream = {.catalog = catalog_new()};
    struct module_cache *cache = module_cache_new(&(struct debug_search){0});
    struct stack_builder *builder = stack_builder_new(&stream, cache);
    uint32_t user[3];
    for (size_t i = 0; i < ARRAY_SIZE(user); i++)
        user[i] = catalog_locate(stream.catalog, PROFILE_NONE, i + 1, false);
    static const char first[] = "[<0>] first+0x1/0x2\n", second[] = "[<0>] second+0x1/0x2\n";
    struct snapshot stop = {0}, reading = with_extra(EXTRA_KERNEL_TEXT, first, strlen(first));

    struct sample_stack *stacks[5] = {stack_pool_get(&stream.stacks, user, 1, NULL)};
    ck_assert_ptr_null(stack_builder_amend(builder, NULL, stacks[0], &stop));
    stacks[1] = stack_builder_amend(builder, NULL, stacks[0], &reading);
    stacks[2] = stack_builder_amend(builder, stack_pool_get(&stream.stacks, user, 3, NULL),
                                    stacks[1], &stop);
    reading = with_extra(EXTRA_KERNEL_TEXT, second, strlen(second));
    stacks[3] = stack_builder_amend(builder, NULL, stacks[2], &reading);
    stacks[4] = stack_builder_amend(builder, stack_pool_get(&stream.stacks, user + 1, 2, NULL),
                                    stacks[3], &stop);

    const char *expected[] = {"user+1 ", "[kernel]first+1 user+1 ",
                              "[kernel]first+1 user+1 user+2 user+3 ",
                              "[kernel]second+1 user+1 user+2 user+3 ", "user+2 user+3 "};
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
        assert_frames(stream.catalog, stacks[i]->locations, stacks[i]->depth, expected[i]);
        stack_pool_release(&stream.stacks, stacks[i]);
    }
    ck_assert_uint_eq(stream.stacks.by_hash.count, 0);
    stack_builder_free(builder);
    module_cache_free(cache);
}
END_TEST

UNIT_MAIN("kernel", an_address_is_named_only_inside_a_function,
          symbols_in_any_order_agree_with_a_plain_search,
          an_overlong_line_names_nothing_and_ends_the_function_before_it,
          damaged_texts_give_sound_places,
          a_chain_and_a_text_give_the_same_locations_and_no_address,
          without_symbols_a_chain_is_unnamed_and_a_note_says_why,
          a_replacing_snapshot_keeps_the_part_of_the_stack_that_it_lacks)
