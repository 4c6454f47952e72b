/* A made-up process with two arenas and a mapped block, for the fuzzer and the unit tests. */
#pragma once

#include "heap/contents.h"
#include "util/random.h"

#define MODEL_BASE UINT64_C(0x7f1234000000)
#define MODEL_PAGE UINT64_C(4096)
#define MODEL_PAGES 64
#define MODEL_MAX_SIZE 1024
#define MODEL_AT(page) (MODEL_BASE + (page)*MODEL_PAGE)

/* The second arena's heap comes first, then malloc's variables, the main arena and the block. */
#define MODEL_ARENA (MODEL_BASE + 48)
#define MODEL_MAIN_ARENA MODEL_AT(24)
#define MODEL_SBRK MODEL_AT(25)
#define MODEL_MAPPED MODEL_AT(58)
#define MODEL_END MODEL_AT(MODEL_PAGES)

static const struct malloc_layout model_layout = {
    .main_arena = MODEL_MAIN_ARENA,
    .fast_bins = 0x10,
    .top = 0x60,
    .next = 0x870,
    .system_bytes = 0x888,
    .arena_size = 0x898,
    .mapped_count = MODEL_MAIN_ARENA + 0xa00,
    .mapped_bytes = MODEL_MAIN_ARENA + 0xa10,
};

struct model_heap {
    uint64_t words[MODEL_PAGES * MODEL_PAGE / sizeof(uint64_t)];
    bool is_swapped[MODEL_PAGES];
    struct maps maps;

    /* The right answers. */
    int64_t live_counts[MODEL_MAX_SIZE / CHUNK_ALIGNMENT + 1];
    int64_t free_bytes;
};

static inline uint64_t *model_word(struct model_heap *model, uint64_t address)
{
    return &model->words[(address - MODEL_BASE) / sizeof(uint64_t)];
}

/** Cut the memory from @at to @end into chunks that are live, free or on a fast bin, and a top. */
static inline void model_fill(struct model_heap *model, uint64_t *random, bool mangles,
                              uint64_t arena, uint64_t at, uint64_t end)
{
    uint64_t flags = arena == MODEL_MAIN_ARENA ? 0 : CHUNK_NOT_MAIN;
    uint64_t previous = CHUNK_PREVIOUS_IN_USE;
    while (end - at > MODEL_PAGE || !previous) {
        uint64_t most = random_below(random, 2) ? MODEL_MAX_SIZE : 128;
        uint64_t size = CHUNK_MIN_BYTES + (random_below(random, most - 16) & -CHUNK_ALIGNMENT);
        uint64_t fate = random_below(random, 4), *chunk = model_word(model, at);
        bool is_free = fate == 0 && previous, is_fast = fate == 1 && size <= 128;
        chunk[1] = size | previous | (is_free ? 0 : flags);
        for (size_t i = 2; i <= size / sizeof(*chunk); i++)
            chunk[i] = random_next(random);
        if (is_free)
            *model_word(model, at + size) = size;
        if (is_fast) {
            uint64_t *bin = model_word(model, arena + model_layout.fast_bins) + size / 16 - 2;
            chunk[2] = mangles ? *bin ^ (at + 16) / 4096 : *bin;
            *bin = at;
        }
        if (is_free || is_fast)
            model->free_bytes += (int64_t)size;
        else
            model->live_counts[size / CHUNK_ALIGNMENT]++;
        previous = !is_free;
        at += size;
    }
    model_word(model, at)[1] = (end - at) | previous;
    model->free_bytes += (int64_t)(end - at);
    *model_word(model, arena + model_layout.top) = at;
}

/** The caller frees it. */
static inline struct model_heap *model_new(uint64_t seed)
{
    struct model_heap *model = MEM_NEW(struct model_heap);
    const uint64_t heap_bytes = MODEL_MAIN_ARENA - MODEL_BASE;
    bool mangles = seed % 2;
    memcpy(model->words, (uint64_t[]){MODEL_ARENA, 0, heap_bytes, heap_bytes}, 32);
    *model_word(model, MODEL_ARENA + model_layout.next) = MODEL_MAIN_ARENA;
    *model_word(model, MODEL_ARENA + model_layout.system_bytes) = heap_bytes;
    model_fill(model, &seed, mangles, MODEL_ARENA,
               roundup(MODEL_ARENA + model_layout.arena_size, CHUNK_ALIGNMENT), MODEL_MAIN_ARENA);

    *model_word(model, MODEL_MAIN_ARENA + model_layout.next) = MODEL_ARENA;
    *model_word(model, MODEL_MAIN_ARENA + model_layout.system_bytes) = MODEL_MAPPED - MODEL_SBRK;
    model_word(model, model_layout.mapped_bytes)[2] = MODEL_SBRK;
    model_fill(model, &seed, mangles, MODEL_MAIN_ARENA, MODEL_SBRK, MODEL_MAPPED);

    *model_word(model, model_layout.mapped_count) = 1;
    *model_word(model, model_layout.mapped_bytes) = MODEL_END - MODEL_MAPPED;
    model_word(model, MODEL_MAPPED)[1] = (MODEL_END - MODEL_MAPPED) | CHUNK_IS_MAPPED;
    return model;
}

static inline enum page_state model_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct model_heap *model = context;
    enum page_state worst = PAGE_RESIDENT;
    memset(buffer, 0, size);
    for (size_t done = 0, length; done < size; done += length) {
        uint64_t offset = address + done - MODEL_BASE, page = offset / MODEL_PAGE;
        length = MIN(size - done, MODEL_PAGE - offset % MODEL_PAGE);
        if (page < MODEL_PAGES && !model->is_swapped[page])
            memcpy((char *)buffer + done, (char *)model->words + offset, length);
        else
            worst = MAX(worst, page < MODEL_PAGES ? PAGE_LOST : PAGE_ABSENT);
    }
    return worst;
}

static inline uint64_t model_next_resident(void *context, uint64_t start, uint64_t end)
{
    struct model_heap *model = context;
    for (start = MAX(start, MODEL_BASE); start < MIN(end, MODEL_END); start += MODEL_PAGE) {
        if (!model->is_swapped[(start - MODEL_BASE) / MODEL_PAGE])
            return start;
    }
    return end;
}

static inline const struct maps *model_maps(void *context)
{
    return &((struct model_heap *)context)->maps;
}

static inline char *model_name_type(void *context, uint64_t vtable)
{
    (void)context;
    return vtable % 16 ? NULL : mem_strdup("Type");
}

/** As heap_contents_read(). Aborts if the figures do not add up, whatever the memory holds. */
static inline bool model_survey(struct model_heap *model, struct heap_contents *contents)
{
    struct page_source memory = {model_read, model_next_resident, model, MODEL_PAGE};
    struct malloc_state state = {&memory, &model_layout, 0};
    struct heap_progress progress = {0};
    AUTO(census_freep) struct census *census = census_new(&memory, model_name_type, NULL);
    census_expect_vtables(census, 0x400000, 0x500000);
    maps_parse(mem_strdup("7f1234000000-7f1234040000 rw-p 00000000 00:00 0\n"), &model->maps);
    struct contents_request request = {&state, census, &progress, model_maps, model, NULL, 0};
    bool is_read = heap_contents_read(&request, contents);
    maps_free(&model->maps);

    const struct heap_figures *total = &contents->total;
    double share = heap_contents_unwalked_share(contents);
    if (total->in_use_bytes < 0 || total->free_bytes < 0 || total->unwalked_bytes < 0 ||
        total->in_use_bytes + total->free_bytes + total->unwalked_bytes != total->system_bytes ||
        share < 0 || share > 1)
        abort();
    return is_read;
}
