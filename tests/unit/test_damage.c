/* Seeded damage to real binaries, perf maps, code and stacks never crashes or hangs a reader. */
#include <fcntl.h>

#include "../fuzz/split_dwarf.h"
#include "elf/split_unit.h"
#include "unit.h"

#define SPECIMEN "tests/unit/specimen"
#define SPLIT_SPECIMEN SPECIMEN "-split"
#define ROUNDS 600

struct specimen {
    uint8_t *bytes;
    size_t size;
};

/** A small program with DWARF, built beside this test. */
static struct specimen read_specimen(const char *path)
{
    struct specimen specimen;
    specimen.bytes = (uint8_t *)file_read_at(AT_FDCWD, path, 64 * MIB, &specimen.size);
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
    struct specimen whole = read_specimen(SPECIMEN);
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

START_TEST(damaged_split_dwarf)
{
    struct specimen files[] = {read_specimen(SPLIT_SPECIMEN), read_specimen(SPLIT_SPECIMEN ".dwo")};
    ck_assert_uint_gt(
        exercise_split_dwarf(files[0].bytes, files[0].size, files[1].bytes, files[1].size), 0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct specimen inputs[] = {files[0], files[1]}, *damaged = &inputs[round % 3 != 0];
        AUTO_FREE uint8_t *copy = mem_alloc(damaged->size, 1);
        damaged->bytes = memcpy(copy, damaged->bytes, damaged->size);
        damage_part(*damaged, &seed);
        exercise_split_dwarf(inputs[0].bytes, inputs[0].size, inputs[1].bytes, inputs[1].size);
    }
    free(files[0].bytes);
    free(files[1].bytes);
}
END_TEST

START_TEST(a_package_s_index_finds_its_units_and_no_others)
{
    enum {
        SLOTS = 16,
        UNITS = 12
    };
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct {
            uint32_t header[4];
            uint64_t ids[SLOTS];
            uint32_t rows[SLOTS], columns[2 + 2 * 2 * UNITS];
        } index = {.header = {round % 2 ? 2 : 5, 2, UNITS, SLOTS}};
        uint64_t seed = round, ids[UNITS];
        for (size_t i = 0; i < UNITS; i++) {
            ids[i] = random_next(&seed);
            size_t slot = ids[i] % SLOTS;
            while (index.rows[slot])
                slot = (slot + ((ids[i] >> 32) % SLOTS | 1)) % SLOTS;
            index.ids[slot] = ids[i];
            index.rows[slot] = i + 1;
        }
        for (size_t i = 0; i < UNITS; i++) {
            ck_assert(split_package_lists(bytes_from(&index, sizeof(index), 0), ids[i]));
            ck_assert(!split_package_lists(bytes_from(&index, sizeof(index), 0), ids[i] ^ 1 << 20));
            ck_assert(!split_package_lists(bytes_from(&index, sizeof(index) - 1, 0), ids[i]));
        }
        damage((uint8_t *)&index, sizeof(index), &seed);
        split_package_lists(bytes_from(&index, sizeof(index), 0), ids[0]);
    }
}
END_TEST

/** Nothing was discarded from the specimen, so libdw is right about its lines. */
START_TEST(lines_agree_with_libdw_and_split_dwarf_with_whole_dwarf)
{
    struct specimen binary = read_specimen(SPLIT_SPECIMEN);
    struct specimen dwo = read_specimen(SPLIT_SPECIMEN ".dwo");
    AUTO(image_freep)
    struct image *split = open_split_image(binary.bytes, binary.size, dwo.bytes, dwo.size);
    free(binary.bytes);
    free(dwo.bytes);
    AUTO(image_freep) struct image *whole = NULL;
    AUTO(dwarf_index_freep) struct dwarf_index *whole_index = NULL;
    AUTO(dwarf_index_freep) struct dwarf_index *split_index = NULL;
    ck_assert(!image_open(open(SPECIMEN, O_RDONLY), &whole));
    ck_assert(!dwarf_index_open(whole, &whole_index) && !dwarf_index_open(split, &split_index));
    Dwarf *oracle = dwarf_begin(image_file(whole)->fd, DWARF_C_READ);
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    ck_assert_int_eq(dwarf_get_units(oracle, unit, &unit, NULL, NULL, &entry, NULL), 0);

    size_t inlined = 0;
    for (uint64_t seed = 1, round = 0; round < 4 * ROUNDS; round++) {
        uint64_t address = exercise_code_address(whole, &seed);
        AUTO_VEC source_frames expected = {0};
        AUTO_VEC source_frames found = {0};
        dwarf_index_frames(whole_index, address, &expected);
        dwarf_index_frames(split_index, address, &found);
        ck_assert_uint_eq(found.count, expected.count);
        for (size_t i = 0; i < found.count; i++) {
            ck_assert_pstr_eq(found.items[i].function, expected.items[i].function);
            ck_assert_pstr_eq(found.items[i].file, expected.items[i].file);
            ck_assert_uint_eq(found.items[i].line, expected.items[i].line);
        }
        inlined += found.count > 1;

        int number;
        Dwarf_Line *line = dwarf_getsrc_die(&entry, address);
        if (expected.count && dwarf_lineno(line, &number) == 0) {
            ck_assert_uint_eq(expected.items[0].line, number);
            ck_assert_pstr_eq(expected.items[0].file, dwarf_linesrc(line, NULL, NULL));
        }
    }
    dwarf_end(oracle);
    ck_assert_uint_gt(inlined, 0);
}
END_TEST

START_TEST(a_file_that_is_truncated_while_it_is_read_gives_no_lines)
{
    struct specimen specimen = read_specimen(SPECIMEN);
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

UNIT_MAIN("damage", damaged_binaries, damaged_split_dwarf,
          a_package_s_index_finds_its_units_and_no_others,
          lines_agree_with_libdw_and_split_dwarf_with_whole_dwarf,
          a_file_that_is_truncated_while_it_is_read_gives_no_lines,
          stacks_of_random_pointers_to_code_and_stack,
          a_frame_pointer_that_points_at_itself_ends_the_walk, random_code_and_damaged_perf_maps)
