#include "runtime/go/module_data.h"

#include <unistd.h>

#define CHUNK_BYTES (64 * KIB)
#define MAX_SEARCHED_BYTES GIB /* of one binary, in all searches together */
#define MAX_MARK_SEARCH_BYTES (64 * MIB)
#define MAX_MATCHES 8192
#define MAGIC_AND_ZEROS_BYTES 6

/** Words of runtime.moduledata. A slice is a pointer, a length and a capacity. */
enum {
    MODULE_TABLE = 0,
    MODULE_NAMES = 1,
    MODULE_FUNCTIONS_SIZE = 14,
    MODULE_INDEX_LENGTH = 17,
    MODULE_TEXT = 22,
    MODULE_FIRST_LATER = 36,
    MODULE_WORDS = MODULE_FIRST_LATER + GO_MODULE_LATER_WORDS,
};

struct finder {
    struct image *image;
    uint64_t bytes_left;
    unsigned matches;
    struct relocations relocations; /* zeroed until they are needed */
    struct go_module_data data;
};

/** Whether the match at @address is what was sought. */
typedef bool match_judge(struct finder *finder, uint64_t address);

struct pattern {
    const void *bytes;
    size_t size;
    match_judge *judge; /* NULL to take the first match */
};

static void finder_free(struct finder *finder)
{
    relocations_free(&finder->relocations);
}

static bool search_range(struct finder *finder, uint64_t start, uint64_t size,
                         const struct pattern *pattern)
{
    AUTO_FREE uint8_t *chunk = mem_alloc(CHUNK_BYTES + pattern->size, 1);
    for (uint64_t done = 0; done < size && finder->bytes_left >= CHUNK_BYTES; done += CHUNK_BYTES) {
        finder->bytes_left -= CHUNK_BYTES;
        size_t length = image_read(finder->image, start + done, chunk,
                                   MIN(CHUNK_BYTES + pattern->size - 1, size - done));
        if (!length)
            return false;
        for (const uint8_t *at = chunk;
             (at = memmem(at, chunk + length - at, pattern->bytes, pattern->size)); at++) {
            uint64_t address = start + done + (at - chunk);
            if (address % sizeof(uint64_t))
                continue;
            if (++finder->matches > MAX_MATCHES)
                return false;
            if (!pattern->judge || pattern->judge(finder, address))
                return true;
        }
    }
    return false;
}

/** Search the segments that are @writable, or the others. The last ones hold the variables. */
static bool search_segments(struct finder *finder, bool writable, const struct pattern *pattern)
{
    size_t count;
    const GElf_Phdr *segments = image_segments(finder->image, &count);
    while (count--) {
        const GElf_Phdr *segment = &segments[count];
        if (segment->p_type == PT_LOAD && (bool)(segment->p_flags & PF_W) == writable &&
            search_range(finder, segment->p_vaddr, segment->p_filesz, pattern))
            return true;
    }
    return false;
}

static bool is_code(struct image *image, uint64_t address)
{
    const GElf_Phdr *segment = headers_segment_at(&image_file(image)->headers, address);
    return segment && segment->p_flags & PF_X;
}

/** In a PIE's file, lld leaves pointers zero, and GNU ld for aarch64 adds their offsets twice. */
static void apply_relocations(struct finder *finder, uint64_t address, uint64_t *words)
{
    if (!finder->relocations.image)
        finder->relocations = relocations_read(finder->image);
    for (size_t i = 0; i < MODULE_WORDS; i++)
        words[i] = relocations_word(&finder->relocations, address + i * sizeof(*words));
}

static bool leads_to_names(const struct go_module_data *data, const uint64_t *words)
{
    return words[MODULE_NAMES] - words[MODULE_TABLE] == data->header[GO_HEADER_NAMES];
}

static bool take_record(struct finder *finder, uint64_t index_length_address)
{
    struct go_module_data *data = &finder->data;
    uint64_t words[MODULE_WORDS] = {0};
    uint64_t address = index_length_address - MODULE_INDEX_LENGTH * sizeof(*words);
    image_read(finder->image, address, words, sizeof(words));
    if (!words[MODULE_TABLE] || !leads_to_names(data, words))
        apply_relocations(finder, address, words);
    /* Only a binary that was rebuilt from memory, and so has no sections, has been relocated. */
    uint64_t bias = words[MODULE_TABLE] - data->table;
    bool may_have_bias = !image_file(finder->image)->headers.file.e_shnum;
    if (!leads_to_names(data, words) || (may_have_bias ? bias % getpagesize() : bias) ||
        !is_code(finder->image, words[MODULE_TEXT] - bias))
        return false;
    data->text = words[MODULE_TEXT] - bias;
    data->table_size = data->header[GO_HEADER_FUNCTIONS] + words[MODULE_FUNCTIONS_SIZE];
    for (size_t i = 0; i < GO_MODULE_LATER_WORDS; i++)
        data->later_words[i] = words[MODULE_FIRST_LATER + i] - bias;
    return true;
}

/** The length and capacity of the record's index of functions are known, and need no relocation. */
static bool find_record(struct finder *finder)
{
    uint64_t length = finder->data.header[GO_HEADER_FUNCTION_COUNT] + 1;
    const uint64_t lengths[] = {length, length};
    const struct pattern pattern = {lengths, sizeof(lengths), take_record};
    GElf_Shdr section;
    if (elf_file_section(image_file(finder->image), ".go.module", &section))
        return search_range(finder, section.sh_addr, section.sh_size, &pattern);
    return search_segments(finder, true, &pattern);
}

static bool read_header(struct finder *finder, uint64_t address)
{
    finder->data = (struct go_module_data){.table = address};
    uint64_t *header = finder->data.header;
    if (image_read(finder->image, address, header, sizeof(finder->data.header)) !=
        sizeof(finder->data.header))
        return false;
    /* After the magic number come two zeros, and the sizes of an instruction and of a pointer. */
    uint32_t magic = (uint32_t)header[0];
    return (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20) && !(uint16_t)(header[0] >> 32) &&
           header[0] >> 56 == sizeof(uint64_t) &&
           header[GO_HEADER_NAMES] < header[GO_HEADER_FUNCTIONS];
}

/** A program may carry another as data, table and all. Only its own has a record that fits. */
static bool take_table(struct finder *finder, uint64_t address)
{
    return read_header(finder, address) && find_record(finder);
}

/** Before Go 1.26, a PIE or library that C's linker made has the table amid other data. */
static bool search_table(struct finder *finder)
{
    static const uint64_t magics[] = {GO_MAGIC_1_20, GO_MAGIC_1_18};
    for (int writable = 1; writable >= 0; writable--) {
        for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
            const struct pattern pattern = {&magics[i], MAGIC_AND_ZEROS_BYTES, take_table};
            if (search_segments(finder, writable, &pattern))
                return true;
        }
    }
    return false;
}

bool go_has_linked(struct image *image)
{
    const struct elf_file *file = image_file(image);
    GElf_Shdr section;
    if (file->headers.file.e_shnum)
        return elf_file_section(file, ".go.buildinfo", &section) ||
               elf_file_section(file, ".gopclntab", &section);
    static const char mark[] = "\xff Go buildinf:";
    struct finder finder = {image, .bytes_left = MAX_MARK_SEARCH_BYTES};
    return search_segments(&finder, true, &(struct pattern){mark, .size = sizeof(mark) - 1});
}

bool go_module_data_find(struct image *image, struct go_module_data *data_ret)
{
    AUTO(finder_free) struct finder finder = {image, .bytes_left = MAX_SEARCHED_BYTES};
    const struct elf_file *file = image_file(image);
    GElf_Shdr section;
    if (elf_file_section(file, ".gopclntab", &section) ||
        elf_file_section(file, ".data.rel.ro.gopclntab", &section)) {
        if (!read_header(&finder, section.sh_addr))
            return false;
        if (!find_record(&finder))
            finder.data.text = finder.data.header[GO_HEADER_TEXT];
        finder.data.table_size = section.sh_size;
    } else if (!go_has_linked(image) || !search_table(&finder)) {
        return false;
    }
    *data_ret = finder.data;
    return data_ret->text;
}
