/* Seeded damage to real binaries, perf maps, code and stacks never crashes or hangs a reader. */
#include <fcntl.h>

#include "../fuzz/exercise.h"
#include "elf/dwarf_index.h"
#include "unit.h"

#define SPECIMEN "tests/unit/specimen"
#define ROUNDS 600

struct specimen {
    uint8_t *bytes;
    size_t size;
};

/** A small program with DWARF, built beside this test. */
static struct specimen read_specimen(void)
{
    struct specimen specimen;
    specimen.bytes = (uint8_t *)file_read_at(AT_FDCWD, SPECIMEN, 64 * MIB, &specimen.size);
    ck_assert_msg(specimen.bytes, "run this test from the build directory");
    return specimen;
}

static void damage(uint8_t *bytes, size_t size, uint64_t *seed)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    for (uint64_t count = 1 + random_below(seed, 8); size && count; count--) {
        bool extreme = random_below(seed, 2);
        bytes[random_below(seed, size)] =
            extreme ? extremes[random_below(seed, sizeof(extremes))] : random_next(seed);
    }
}

/** Damage the headers or one section, so that small tables are hit as often as large ones. */
static void damage_part(struct specimen specimen, uint64_t *seed)
{
    Elf64_Ehdr file;
    Elf64_Shdr section;
    memcpy(&file, specimen.bytes, sizeof(file));
    uint64_t part = random_below(seed, file.e_shnum + 4);
    if (part >= file.e_shnum + 2U)
        return damage(specimen.bytes, file.e_phoff + file.e_phnum * sizeof(Elf64_Phdr), seed);
    if (part >= file.e_shnum)
        return damage(specimen.bytes + file.e_shoff, file.e_shnum * sizeof(section), seed);
    memcpy(&section, specimen.bytes + file.e_shoff + part * sizeof(section), sizeof(section));
    if (section.sh_type != SHT_NOBITS)
        damage(specimen.bytes + section.sh_offset, section.sh_size, seed);
}

START_TEST(damaged_binaries)
{
    struct specimen whole = read_specimen();
    AUTO_FREE uint8_t *original = whole.bytes;
    AUTO_FREE uint8_t *copy = mem_alloc(whole.size, 1);
    ck_assert_uint_gt(exercise_binary(original, whole.size), 0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        memcpy(copy, original, whole.size);
        damage_part((struct specimen){copy, whole.size}, &seed);
        exercise_binary(copy, round % 8 ? whole.size : random_below(&seed, whole.size));
    }
}
END_TEST

START_TEST(a_file_that_is_truncated_while_it_is_read_gives_no_lines)
{
    struct specimen specimen = read_specimen();
    AUTO_FREE uint8_t *bytes = specimen.bytes;
    AUTO_CLOSE int fd = exercise_file(bytes, specimen.size);
    AUTO(image_freep) struct image *image = NULL;
    AUTO(dwarf_index_freep) struct dwarf_index *first = NULL;
    AUTO(dwarf_index_freep) struct dwarf_index *second = NULL;
    struct image_symbol symbol;
    ck_assert(!image_open(dup(fd), &image) && image_find_symbol(image, "main", &symbol));
    ck_assert(!dwarf_index_open(image, &first) && !dwarf_index_open(image, &second));

    AUTO_VEC source_frames frames = {0};
    ck_assert(dwarf_index_frames(first, symbol.address, &frames));
    ck_assert_int_eq(ftruncate(fd, 0), 0);
    ck_assert(!dwarf_index_frames(first, symbol.address, &frames));
    ck_assert(!dwarf_index_frames(second, symbol.address, &frames));
}
END_TEST

START_TEST(stacks_of_random_pointers_to_code_and_stack)
{
    AUTO(image_freep) struct image *image = NULL;
    ck_assert(!image_open(open(SPECIMEN, O_RDONLY), &image));
    AUTO(rule_table_freep) struct rule_table *rules = runtime_rule_table_new(image);
    size_t deepest = 0;
    for (uint64_t round = 0; round < 4 * ROUNDS; round++) {
        uint64_t seed = round, words[256];
        for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
            words[i] = random_below(&seed, 3) ? exercise_code_address(image, &seed)
                                              : EXERCISE_STACK + 8 * random_below(&seed, 300);
        }
        struct exercise_memory memory = {(uint8_t *)words, random_below(&seed, sizeof(words)),
                                         round % 4 ? rules : NULL, false};
        size_t depth = exercise_stack(&memory, exercise_code_address(image, &seed), round % 3);
        deepest = MAX(deepest, depth);
    }
    ck_assert_uint_gt(deepest, 2);
}
END_TEST

START_TEST(a_frame_pointer_that_points_at_itself_ends_the_walk)
{
    uint64_t words[] = {0, 0, EXERCISE_STACK + 16, 0x5000, 0, 0};
    struct exercise_memory memory = {(uint8_t *)words, sizeof(words), NULL, false};
    ck_assert_uint_eq(exercise_stack(&memory, 0x4000, true), 2);
}
END_TEST

START_TEST(random_code_and_damaged_perf_maps)
{
    static const char map[] =
        "1000 400 JS:*first a.js:1\n0x1200 0x80 second\nffffffffffffff00 ff x\n";
    for (uint64_t round = 0; round < 4 * ROUNDS; round++) {
        uint64_t seed = round;
        uint8_t bytes[300];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = random_next(&seed);
        exercise_code(bytes, random_below(&seed, sizeof(bytes)));

        memcpy(bytes, map, sizeof(map));
        damage(bytes, sizeof(map), &seed);
        exercise_perf_map(bytes, random_below(&seed, sizeof(map)));
    }
}
END_TEST

UNIT_MAIN("damage", damaged_binaries, a_file_that_is_truncated_while_it_is_read_gives_no_lines,
          stacks_of_random_pointers_to_code_and_stack,
          a_frame_pointer_that_points_at_itself_ends_the_walk, random_code_and_damaged_perf_maps)
