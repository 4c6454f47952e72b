#include "libc/malloc_layout.h"

#include "elf/relocations.h"

#define WORD sizeof(uint64_t)
#define MAX_DATA_BYTES (64 * MIB)

/* An arena has a lock and flags, perhaps the fast bins, and from `top` to `next` the other bins. */
#define LOCK_AND_FLAGS 8
#define TOP_TO_NEXT 0x810
#define MAX_TOP 0x80
#define BIN_WORDS 254
#define BIN_MAP_WORDS 2
#define SMALLEST_PAGE 4096

#define DEFAULT_THRESHOLD (128 * KIB)
#define DEFAULT_MAX_MAPPED 65536
#define PARAMETER_WORDS 16

static bool is_zero(const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i])
            return false;
    }
    return true;
}

static void describe_arena(uint64_t start, uint64_t top, bool counts_threads,
                           struct malloc_layout *layout)
{
    layout->main_arena = start;
    layout->top = top;
    layout->next = top + TOP_TO_NEXT;
    layout->system_bytes = layout->next + (2 + counts_threads) * WORD;
    layout->arena_size = layout->system_bytes + 2 * WORD;
    layout->fast_bins = top > LOCK_AND_FLAGS ? top - MALLOC_FAST_BINS * WORD : 0;
}

/** Whether @words[@index], which has two more after it, is main_arena.next. */
static bool match_arena(const uint64_t *words, size_t index, uint64_t address,
                        struct malloc_layouts *layouts)
{
    uint64_t next = address + index * WORD - words[index], top = next - TOP_TO_NEXT;
    bool has_fast_bins = top >= LOCK_AND_FLAGS + MALLOC_FAST_BINS * WORD;
    if (top > MAX_TOP || top % WORD || (!has_fast_bins && top != LOCK_AND_FLAGS) ||
        next / WORD > index || !is_zero(words + index - next / WORD, next / WORD) ||
        words[index + 1] || words[index + 2] > 1)
        return false;
    /* After next_free, later releases count the attached threads, starting with one. */
    describe_arena(words[index], top, words[index + 2], layouts->items);
    layouts->count = 1;
    return true;
}

/** An empty bin's two links lead to 16 bytes before it. The bias is not known, but is whole pages.
 */
static bool is_empty_bin(const uint64_t *words, size_t index, uint64_t address)
{
    return words[index] && words[index] == words[index + 1] &&
           (words[index] + 2 * WORD - (address + index * WORD)) % SMALLEST_PAGE == 0;
}

/** Like match_arena(), for one that is in use. Its last bin never is. */
static bool match_used_arena(const uint64_t *words, size_t index, uint64_t address,
                             struct malloc_layouts *layouts)
{
    static const uint8_t tops[MALLOC_LAYOUT_GUESSES] = {0x60, 0x58, LOCK_AND_FLAGS};
    if (index < TOP_TO_NEXT / WORD || !is_empty_bin(words, index - BIN_MAP_WORDS - 2, address) ||
        is_empty_bin(words, index - BIN_MAP_WORDS, address))
        return false;
    for (size_t i = index - BIN_MAP_WORDS - BIN_WORDS; i < index - BIN_MAP_WORDS; i++) {
        if (!words[i] || words[i] % WORD)
            return false;
    }
    uint64_t top_address = address + index * WORD - TOP_TO_NEXT;
    /* Some compilers align it to 32 bytes, which makes for a good first guess. */
    size_t first = 0;
    for (size_t i = 0; i < MALLOC_LAYOUT_GUESSES; i++)
        first = (top_address - tops[i]) % 32 == 0 ? i : first;
    for (size_t i = 0; i < MALLOC_LAYOUT_GUESSES; i++) {
        uint64_t top = tops[(first + i) % MALLOC_LAYOUT_GUESSES];
        describe_arena(top_address - top, top, top != 0x58 || words[index + 2] < SMALLEST_PAGE,
                       &layouts->items[i]);
    }
    layouts->count = MALLOC_LAYOUT_GUESSES;
    return true;
}

/** Whether the PARAMETER_WORDS @words at @address are the start of mp_. */
static bool match_parameters(const uint64_t *words, uint64_t address, struct malloc_layout *layout)
{
    if (words[0] != DEFAULT_THRESHOLD || words[1] != DEFAULT_THRESHOLD ||
        words[2] != DEFAULT_THRESHOLD)
        return false;
    uint32_t ints[PARAMETER_WORDS * 2];
    memcpy(ints, words, sizeof(ints));
    for (size_t i = 6; i + 8 < ARRAY_SIZE(ints); i++) {
        /* The count, its limit, its peak and a flag; then the bytes, their peak and sbrk_base. */
        size_t bytes = (i + 5) / 2;
        if (!ints[i] && ints[i + 1] == DEFAULT_MAX_MAPPED && !ints[i + 2] && !ints[i + 3] &&
            is_zero(words + bytes, 2)) {
            layout->mapped_count = address + i * sizeof(*ints);
            layout->mapped_bytes = address + bytes * WORD;
            return true;
        }
    }
    return false;
}

/** Whether mp_, when in use, has its count in the first of the PARAMETER_WORDS @words. */
static bool match_used_parameters(const uint64_t *words, uint64_t address,
                                  struct malloc_layout *layout)
{
    for (size_t i = 0; i < 2; i++) {
        uint32_t ints[4];
        memcpy(ints, (const char *)words + i * sizeof(*ints), sizeof(ints));
        const uint64_t *bytes = words + 2 + i;
        if (ints[1] == DEFAULT_MAX_MAPPED && ints[0] <= ints[2] && ints[2] <= ints[1] &&
            ints[3] <= 1 && bytes[0] <= bytes[1] && (bytes[2] ?: bytes[3]) >= SMALLEST_PAGE) {
            layout->mapped_count = address + i * sizeof(*ints);
            layout->mapped_bytes = address + (2 + i) * WORD;
            return true;
        }
    }
    return false;
}

bool malloc_layout_find(const uint64_t *words, size_t count, uint64_t address, bool are_used,
                        struct malloc_layouts *layouts_ret)
{
    *layouts_ret = (struct malloc_layouts){0};
    struct malloc_layout *first = layouts_ret->items;
    size_t arenas = 0, parameters = 0;
    for (size_t i = 0; i + 2 < count; i++) {
        arenas += (are_used ? match_used_arena : match_arena)(words, i, address, layouts_ret);
        parameters += i + PARAMETER_WORDS <= count &&
                      (are_used ? match_used_parameters
                                : match_parameters)(words + i, address + i * WORD, first);
    }
    for (size_t i = 1; i < layouts_ret->count; i++) {
        layouts_ret->items[i].mapped_count = first->mapped_count;
        layouts_ret->items[i].mapped_bytes = first->mapped_bytes;
    }
    return arenas == 1 && parameters == 1;
}

static bool search_segment(const struct relocations *relocations, const GElf_Phdr *segment,
                           struct malloc_layouts *layouts_ret)
{
    uint64_t start = roundup(segment->p_vaddr, WORD);
    /* The last variable may end in zeros that the file leaves out. */
    size_t size = MIN(segment->p_filesz, MAX_DATA_BYTES), count = size / WORD + PARAMETER_WORDS;
    AUTO_FREE uint64_t *words = mem_alloc(count, WORD);
    image_read(relocations->image, start, words, size);
    VEC_FOREACH (relocation, &relocations->entries) {
        uint64_t index = (relocation->address - start) / WORD;
        if (relocation->kind == RELOCATION_RELATIVE && index < count)
            words[index] = (uint64_t)relocation->addend;
    }
    return malloc_layout_find(words, count, start, false, layouts_ret) ||
           malloc_layout_find(words, count, start, true, layouts_ret);
}

static void find_tls_slot(const struct relocations *relocations, struct malloc_layout *layout)
{
    VEC_FOREACH (relocation, &relocations->entries) {
        if (relocation->kind == RELOCATION_TLS_OFFSET && !relocation->symbol) {
            layout->tls_slot = relocation->address;
            layout->tls_slot_offset = (uint64_t)relocation->addend;
            return;
        }
    }
}

static void *open_layout(struct image *image)
{
    AUTO(relocations_free) struct relocations relocations = relocations_read(image);
    AUTO_FREE struct malloc_layouts *layouts = MEM_NEW(struct malloc_layouts);
    size_t count;
    const GElf_Phdr *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W &&
            search_segment(&relocations, &segments[i], layouts)) {
            for (size_t k = 0; k < layouts->count; k++)
                find_tls_slot(&relocations, &layouts->items[k]);
            return TAKE(layouts);
        }
    }
    return NULL;
}

const struct malloc_layouts *malloc_layouts_of(struct image *image)
{
    static const struct image_extension kind = {open_layout, free};
    return image_extension(image, &kind);
}
