/* Binaries inside archives and in anonymous memory, whole and damaged. */
#include "../fuzz/displaced.h"
#include "unit.h"
#include "util/random.h"

#define MEMBER "lib/libtiny.so"
#define MEMBER_OFFSET 1024

struct archive {
    uint8_t before[MEMBER_OFFSET];
    struct tiny_library member;
    uint8_t after[100];
};

/** Its extras are random, apart from a header in them whose lengths lead elsewhere. */
static struct archive make_zip(uint64_t *seed)
{
    struct archive archive = {.member = tiny_library_make()};
    for (size_t i = 0; i < MEMBER_OFFSET; i++)
        archive.before[i] = random_next(seed);
    const uint16_t lengths[] = {strlen(MEMBER), 40 + random_below(seed, 900)};
    uint8_t *header = archive.before + MEMBER_OFFSET - 30 - lengths[0] - lengths[1];
    const uint8_t magic[] = {'P', 'K', 3, 4};
    memcpy(header, magic, sizeof(magic));
    memcpy(mempcpy(header + 26, lengths, sizeof(lengths)), MEMBER, lengths[0]);
    memcpy(archive.before + MEMBER_OFFSET - 35, magic, sizeof(magic));
    return archive;
}

START_TEST(a_member_is_named_and_copied_to_its_end)
{
    for (uint64_t round = 0, seed = 1, copied; round < 500; round++) {
        struct archive zip = make_zip(&seed);
        AUTO_FREE char *name = read_as_archive(&zip, sizeof(zip), MEMBER_OFFSET, &copied);
        ck_assert_pstr_eq(name, MEMBER);
        ck_assert_uint_eq(copied, sizeof(zip.member));
    }
}

START_TEST(a_damaged_member_is_never_copied_beyond_its_archive)
{
    for (uint64_t round = 0, seed = 1, copied; round < 5000; round++) {
        struct archive zip = make_zip(&seed);
        for (int i = 0; i < 12; i++)
            ((uint8_t *)&zip)[random_below(&seed, sizeof(zip))] = random_next(&seed);
        free(read_as_archive(&zip, sizeof(zip), MEMBER_OFFSET, &copied));
        ck_assert_uint_le(copied, sizeof(zip) - MEMBER_OFFSET);
    }
}

START_TEST(a_damaged_copy_in_memory_overlaps_no_other_module)
{
    struct tiny_library whole = tiny_library_make();
    AUTO_FREE char *path = read_as_copied(&whole);
    ck_assert_pstr_eq(path, "libtiny.so");
    for (uint64_t round = 0, seed = 1; round < 1000; round++) {
        struct tiny_library library = whole;
        for (int i = 0; i < 3; i++)
            ((uint8_t *)&library)[random_below(&seed, sizeof(library))] = random_next(&seed);
        free(read_as_copied(&library));
    }
}

UNIT_MAIN("displaced", a_member_is_named_and_copied_to_its_end,
          a_damaged_member_is_never_copied_beyond_its_archive,
          a_damaged_copy_in_memory_overlaps_no_other_module)
