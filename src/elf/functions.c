#include "elf/functions.h"

#include "elf/code_sweep.h"
#include "util/cleanup.h"
#include "util/hash.h"

/*
 * The code between two functions that have CFI is swept when it is first asked about, a part at a
 * time. The parts depend on the binary alone, so every recording finds the same functions.
 */
#define PART_BYTES MIB
#define LEAD_BYTES (64 * KIB) /* before a part, for the function that reaches into it */

struct swept_code {
    VEC(address_list) parts;
    struct int_map positions; /* in parts, by their start */
};

static void *open_swept_code(struct image *image)
{
    (void)image;
    return MEM_NEW(struct swept_code);
}

static void close_swept_code(void *opaque)
{
    struct swept_code *swept = opaque;
    VEC_FOREACH (starts, &swept->parts)
        VEC_FREE(starts);
    VEC_FREE(&swept->parts);
    int_map_free(&swept->positions);
    free(swept);
}

static const struct image_extension swept_code_kind = {open_swept_code, close_swept_code};

uint64_t functions_declared_start(struct image *image, uint64_t address)
{
    uint64_t start = cfi_function_start(image_cfi(image), address);
    struct image_symbol symbol;
    if (!start && image_symbol_at(image, address, &symbol) && symbol.type == STT_FUNC)
        return symbol.address;
    return start;
}

static void sweep_range(struct image *image, struct range range, address_list *starts)
{
    AUTO_VEC address_list entries = {0};
    struct image_symbol symbol = {.address = range.end};
    while (symbol.address > range.start &&
           image_symbol_before(image, symbol.address - 1, &symbol)) {
        if (symbol.type == STT_FUNC)
            VEC_PUSH(&entries, symbol.address);
    }
    AUTO_FREE uint8_t *code = mem_resize(NULL, range.end - range.start, 1);
    size_t size = image_read(image, range.start, code, range.end - range.start);
    code_sweep(image_machine(image), code, size, range.start, &entries, starts);
}

/** The starts of the functions around @address, or NULL. */
static const address_list *find_part(struct image *image, uint64_t address)
{
    const GElf_Phdr *segment = headers_segment_at(&image_file(image)->headers, address);
    if (!segment || !(segment->p_flags & PF_X) || !image_machine(image))
        return NULL;
    struct range gap = cfi_gap_around(image_cfi(image), address);
    gap.start = MAX(gap.start, segment->p_vaddr);
    uint64_t lead = address - gap.start < PART_BYTES ? 0 : LEAD_BYTES;
    uint64_t start = address - (address - gap.start) % PART_BYTES, position;
    uint64_t size =
        MIN(MIN(gap.end - start, segment->p_filesz - (start - segment->p_vaddr)), PART_BYTES);

    struct swept_code *swept = image_extension(image, &swept_code_kind);
    if (!int_map_get(&swept->positions, start, &position)) {
        AUTO_DEBUG_TASK task = debug_task_begin(image_file(image)->account, DEBUG_TABLES);
        if (!mem_has_room(size * CODE_SWEEP_MEMORY_FACTOR) ||
            !debug_task_may_take(&task, size * CODE_SWEEP_MEMORY_FACTOR))
            return NULL;
        position = swept->parts.count;
        int_map_put(&swept->positions, start, position);
        sweep_range(image, (struct range){start - lead, .end = start + size},
                    VEC_PUSH(&swept->parts, (address_list){0}));
    }
    return &swept->parts.items[position];
}

uint64_t functions_start(struct image *image, uint64_t address)
{
    uint64_t start = functions_declared_start(image, address);
    const address_list *starts = start ? NULL : find_part(image, address);
    return starts ? addresses_last_up_to(starts, address) : start;
}
