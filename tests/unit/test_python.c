/* Python's tables of lines, and the copying of a list such as its frames, in our own memory. */
#include <sys/mman.h>

#include "runtime/python/lines.h"
#include "sample/list_objects.h"
#include "sampler/list_copy.h"
#include "unit.h"
#include "util/random.h"
#include "util/text.h"

#define RANGES 40
#define FIRST_LINE 100000

typedef VEC(uint8_t) byte_list;

static void put_entry(byte_list *table, int units, int step, uint64_t *seed)
{
    int form = step >= 0 && step <= 2 ? 10 + step : 13 + (int)random_below(seed, 2);
    VEC_PUSH(table, 0x80 | form << 3 | (units - 1));
    unsigned value = step < 0 ? -step << 1 | 1 : step << 1;
    for (; form >= 13 && value >= 64; value >>= 6)
        VEC_PUSH(table, 0x40 | (value & 63));
    if (form >= 13)
        VEC_PUSH(table, value);
    for (int columns = form == 13 ? 0 : form == 14 ? 3 : 2; columns; columns--)
        VEC_PUSH(table, random_below(seed, 64));
}

START_TEST(each_form_gives_the_lines_that_were_written)
{
    for (uint64_t round = 1, seed = 1; round <= 900; round++) {
        int minor = 9 + (int)(round % 3), reach = minor == 11 ? 2000 : 127, units = 0;
        AUTO_VEC byte_list table = {0};
        AUTO_VEC VEC(int64_t) lines = {0};
        for (int64_t i = 0, line = FIRST_LINE; i < RANGES; i++) {
            int step = (int)random_below(&seed, 2 * reach + 1) - reach, before = units;
            step = random_below(&seed, 2) ? step : step % 3;
            units = 1 + (int)random_below(&seed, 8);
            line += step;
            if (minor == 11) {
                put_entry(&table, units, step, &seed);
            } else {
                VEC_PUSH(&table, 2 * (minor == 9 ? before : units));
                VEC_PUSH(&table, step);
            }
            for (int k = 0; k < units; k++)
                VEC_PUSH(&lines, line);
        }
        struct bytes bytes = bytes_from(table.items, table.count, 0);
        for (size_t unit = 0; unit < lines.count; unit++)
            ck_assert_int_eq(python_line_at(bytes, minor, FIRST_LINE, 2 * unit), lines.items[unit]);
        if (minor > 9)
            ck_assert_int_eq(python_line_at(bytes, minor, FIRST_LINE, 2 * lines.count), 0);
    }
}
END_TEST

START_TEST(units_become_utf8)
{
    AUTO_FREE char *latin = text_from_units("gr\xf6\0", 4, 1);
    ck_assert_str_eq(latin, "grö\xef\xbf\xbd");
    AUTO_FREE char *paired = text_from_units((uint16_t[]){0x8ba1, 0xd801, 0xdc00, 0xd801}, 4, 2);
    ck_assert_str_eq(paired, "计𐐀\xef\xbf\xbd");
    AUTO_FREE char *wide = text_from_units((uint32_t[]){0x10400, 0x110000}, 2, 4);
    ck_assert_str_eq(wide, "𐐀\xef\xbf\xbd");
}
END_TEST

#define OBJECT_TYPE 77

struct object {
    uint64_t count, type;
    const void *parts[2];
};

struct node {
    uint64_t number;
    const struct node *next;
    uintptr_t object;
    char padding[300];
};

static struct snapshot copy_list(const struct node *head)
{
    static struct list_copy copy;
    static struct block_cache cache;
    static struct usual_blocks usual;
    struct process self = {getpid(), -1, getpid(), false};
    struct plan_list list = {.kept_words = {1, 2, 0, 0}, {1, 3}, {0, 2}, {2, 3}, OBJECT_TYPE};
    struct snapshot snapshot = {0};
    block_cache_fill(&cache, &self, &usual);
    list_copy_add_extras(&copy, &list, (uintptr_t)head, &cache, &snapshot);
    return snapshot;
}

static size_t count_nodes(const struct snapshot *snapshot)
{
    return snapshot_find_extra(snapshot, EXTRA_LIST_NODES)->size / 8 / (1 + LIST_KEPT_WORDS);
}

START_TEST(a_list_comes_with_its_objects_as_they_are_now)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(!munmap(pages + 4096, 4096));
    char *at_the_edge = memcpy(pages + 4088, "the end", 8);
    static const char whole[16] = "fifteen letters";
    struct object objects[] = {{1, OBJECT_TYPE, {pages + 4096, at_the_edge}},
                               {1, OBJECT_TYPE, {whole, whole}},
                               {1, OBJECT_TYPE + 1, {pages}}};
    static struct node nodes[500];
    for (uint64_t round = 0; round < 3; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
            nodes[i] = (struct node){round + i, i ? &nodes[i - 1] : NULL,
                                     (uintptr_t)&objects[i % 3] | 1, ""};
        struct snapshot snapshot = copy_list(&nodes[499]);
        ck_assert_uint_eq(count_nodes(&snapshot), 500);
        const uint64_t *words = (const uint64_t *)snapshot.extras[0].bytes;
        for (size_t i = 0; i < 500; i++)
            ck_assert_uint_eq(words[i * (1 + LIST_KEPT_WORDS) + 3], round + 499 - i);

        AUTO(list_objects_free) struct list_objects found = {0};
        list_objects_open(&found, snapshot_find_extra(&snapshot, EXTRA_LIST_OBJECTS), 3);
        ck_assert_uint_eq(found.copies.count, 3);
        ck_assert_mem_eq(list_objects_find(&found, (uintptr_t)&objects[1]), &objects[1].type, 24);
        list_objects_open(&found, snapshot_find_extra(&snapshot, EXTRA_LIST_PARTS), 2);
        ck_assert_uint_eq(found.copies.count, 3);
        ck_assert_mem_eq(list_objects_find(&found, (uintptr_t)whole), whole, 16);
        ck_assert_mem_eq(list_objects_find(&found, (uintptr_t)at_the_edge), (char[16]){"the end"},
                         16);
    }
}
END_TEST

START_TEST(a_circle_or_a_wild_link_ends_a_list)
{
    struct node node = {.next = &node};
    struct snapshot snapshot = copy_list(&node);
    ck_assert_uint_eq(count_nodes(&snapshot), LIST_MAX_NODES);
    node.next = (const struct node *)8;
    snapshot = copy_list(&node);
    ck_assert_uint_eq(count_nodes(&snapshot), 1);
}
END_TEST

UNIT_MAIN("python", each_form_gives_the_lines_that_were_written, units_become_utf8,
          a_list_comes_with_its_objects_as_they_are_now, a_circle_or_a_wild_link_ends_a_list)
