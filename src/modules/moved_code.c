#include "modules/moved_code.h"

#include "util/hash.h"
#include "util/search.h"

#define PAGE_BYTES (4 * KIB)
#define PIECE_BYTES (32 * KIB)
#define BUDGET_SHARE 4    /* one mapping leaves the rest to the others */
#define MAX_MAPPINGS 1024 /* of one segment */
#define MAX_FOREIGN_RANGES 64

/** Breakpoints, probes and relocations change a few bytes. Other code shares hardly any. */
#define TOLERATED_SHARE 16

typedef void part_visitor(void *context, const struct mapping *mapping, uint64_t start,
                          uint64_t end);

/** What the program may write to proves nothing by being different. */
static bool is_constant_code(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X;
}

static void visit_moved_parts(const struct mapped_binary *binary, part_visitor *visit,
                              void *context)
{
    const struct maps *maps = binary->view->maps;
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        if (!is_constant_code(segment))
            continue;
        uint64_t start = binary->bias + segment->p_vaddr, end = start + segment->p_filesz;
        size_t before = COUNT_UP_TO(maps->mappings.items, maps->mappings.count, start, start);
        size_t last = MIN(maps->mappings.count, before + MAX_MAPPINGS);
        for (size_t k = before ? before - 1 : 0; k < last && maps->mappings.items[k].start < end;
             k++) {
            const struct mapping *mapping = &maps->mappings.items[k];
            if (mapping->end > start && mapping->executable &&
                !mapped_binary_is_backed(binary, segment, mapping))
                visit(context, mapping, MAX(start, mapping->start), MIN(end, mapping->end));
        }
    }
}

static void add_to_signature(void *context, const struct mapping *mapping, uint64_t start,
                             uint64_t end)
{
    uint64_t *signature = context;
    const uint64_t facts[] = {start, end, mapping->inode, mapping->writable};
    *signature = hash_bytes(*signature, facts, sizeof(facts)) | 1;
}

uint64_t moved_code_signature(const struct mapped_binary *binary)
{
    uint64_t signature = 0;
    visit_moved_parts(binary, add_to_signature, &signature);
    return signature;
}

static bool are_alike(const uint8_t *stored, const uint8_t *loaded, size_t size)
{
    if (memcmp(stored, loaded, size) == 0)
        return true;
    size_t different = 0;
    for (size_t i = 0; i < size; i++)
        different += stored[i] != loaded[i];
    return different <= size / TOLERATED_SHARE;
}

enum code_likeness moved_code_compare_page(const struct process_view *view,
                                           const struct elf_file *file, uint64_t bias,
                                           uint64_t address)
{
    const GElf_Phdr *segment = headers_segment_at(&file->headers, address - bias);
    if (!segment || !is_constant_code(segment))
        return CODE_UNCOMPARED;
    uint64_t start = MAX(address - address % PAGE_BYTES, bias + segment->p_vaddr);
    uint8_t stored[PAGE_BYTES], loaded[PAGE_BYTES];
    size_t size =
        elf_file_read_address(file, start - bias, stored, PAGE_BYTES - start % PAGE_BYTES);
    if (!size || !process_view_read(view, start, loaded, size))
        return CODE_UNCOMPARED;
    return are_alike(stored, loaded, size) ? CODE_ALIKE : CODE_FOREIGN;
}

struct comparison {
    const struct mapped_binary *binary;
    const struct elf_file *file;
    uint64_t *budget_bytes;
    range_list *foreign;
};

/** They come in order. Beyond the limit, the last one grows over what lies between. */
static void add_foreign(range_list *foreign, uint64_t start, uint64_t end)
{
    struct range *last = foreign->count ? &foreign->items[foreign->count - 1] : NULL;
    if (last && (last->end >= start || foreign->count == MAX_FOREIGN_RANGES))
        last->end = MAX(last->end, end);
    else
        ranges_add(foreign, start, end, 0);
}

/** Compare a piece from @start. Its last page stands for all that is left up to @end. */
static void compare_piece(const struct comparison *comparison, uint64_t start, uint64_t end)
{
    const struct mapped_binary *binary = comparison->binary;
    uint8_t stored[PIECE_BYTES], loaded[PIECE_BYTES];
    size_t size = MIN(PIECE_BYTES - start % PAGE_BYTES, end - start);
    uint64_t cost = MAX(size, PAGE_BYTES);
    bool is_affordable = *comparison->budget_bytes >= cost;
    *comparison->budget_bytes -= is_affordable ? cost : 0;
    if (!is_affordable ||
        elf_file_read_address(comparison->file, start - binary->bias, stored, size) != size ||
        !process_view_read(binary->view, start, loaded, size)) {
        add_foreign(comparison->foreign, start, end);
        return;
    }
    for (size_t at = 0, length; at < size; at += length) {
        length = MIN(PAGE_BYTES - (start + at) % PAGE_BYTES, size - at);
        if (!are_alike(stored + at, loaded + at, length))
            add_foreign(comparison->foreign, start + at,
                        at + length < size ? start + at + length : end);
    }
}

static void compare_part(void *context, const struct mapping *mapping, uint64_t start, uint64_t end)
{
    const struct comparison *comparison = context;
    uint64_t pieces = MAX(*comparison->budget_bytes / BUDGET_SHARE / PIECE_BYTES, 1);
    uint64_t stride = roundup((end - mapping->start) / pieces + 1, PIECE_BYTES);
    for (uint64_t at = start, next; at < end; at = next) {
        next = MIN(at - at % PAGE_BYTES + stride, end);
        compare_piece(comparison, at, next);
    }
}

void moved_code_compare(const struct mapped_binary *binary, const struct elf_file *file,
                        uint64_t *budget_bytes, range_list *foreign)
{
    visit_moved_parts(binary, compare_part,
                      &(struct comparison){binary, file, budget_bytes, foreign});
    ranges_sort(foreign);
}
