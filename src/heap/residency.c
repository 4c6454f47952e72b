#include "heap/residency.h"

#include "util/search.h"
#include "util/text.h"

#define MIN_STACK_BYTES (16 * KIB)
#define MAX_GUARD_BYTES MIB

struct attribution {
    const struct residency_request *request;
    range_list thread_blocks; /* the value is the index of a thread */
    uint64_t main_thread_pointer;
};

static bool is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {
        "/dev/shm/", "/SYSV", "/memfd:", "/dev/zero", "[anon_shmem:", NULL};
    return text_starts_with_any(path, prefixes);
}

/** The first thread other than the main one whose block lies in @region, or NULL. */
static const struct heap_thread *thread_in(const struct attribution *attribution,
                                           const struct memory_region *region)
{
    const range_list *blocks = &attribution->thread_blocks;
    size_t before = COUNT_UP_TO(blocks->items, blocks->count, start, region->start);
    return before < blocks->count && blocks->items[before].start < region->end
               ? &attribution->request->threads->items[blocks->items[before].value]
               : NULL;
}

static bool follows_guard(const struct maps *maps, uint64_t address)
{
    const struct mapping *guard = maps_find(maps, address - 1);
    return guard && !guard->readable && guard->end - guard->start <= MAX_GUARD_BYTES;
}

/** If @region starts with a thread's stack, make it that, and end it there. */
static bool cut_stack(const struct attribution *attribution, struct memory_region *region)
{
    const struct residency_request *request = attribution->request;
    const struct page_source *memory = &request->pages->source;
    const struct heap_thread *thread = thread_in(attribution, region);
    if (thread) {
        uint64_t end = heap_threads_stack_end(memory, thread);
        /* A program can give a thread any memory for a stack. Where that begins, nothing says. */
        if (end < region->end && !follows_guard(&request->smaps->maps, region->start) &&
            !heap_threads_find_block(memory, region->end))
            return false;
        region->end = MIN(end, region->end);
        region->name = mem_printf("stack of thread %d (%s)", thread->tid, thread->name);
        return true;
    }
    /* glibc keeps the stack of a thread that has ended until it is joined, and some even then. */
    uint64_t block = region->end - region->start >= MIN_STACK_BYTES &&
                             follows_guard(&request->smaps->maps, region->start)
                         ? heap_threads_find_block(memory, region->end)
                         : 0;
    if (!block || block == attribution->main_thread_pointer)
        return false;
    region->name = mem_strdup("stacks of threads that have ended");
    return true;
}

/** Set the kind and name of @region, which is in @mapping. It may be made shorter. */
static void describe(const struct attribution *attribution, const struct mapping *mapping,
                     struct memory_region *region)
{
    const struct address_space *space = attribution->request->space;
    const struct loaded_module *module = address_space_find(space, region->start);
    region->kind = MEMORY_ANONYMOUS;
    if (is_shared_memory(mapping->path) || mapping->inode) {
        region->kind = is_shared_memory(mapping->path) ? MEMORY_SHARED : MEMORY_FILES;
        region->name = mem_strdup(mapping->path);
    } else if (strcmp(mapping->path, "[stack]") == 0) {
        region->kind = MEMORY_STACKS;
        region->name = mem_strdup("stack of the main thread");
    } else if (strcmp(mapping->path, "[heap]") == 0) {
        region->name = mem_strdup("memory from sbrk()");
    } else if (module && !*mapping->path) {
        uint64_t end = roundup(module->end, attribution->request->pages->source.page_size);
        region->end = MIN(region->end, end);
        region->name = mem_printf("variables of %s", module_display_name(module->module));
    } else if (mapping->writable && cut_stack(attribution, region)) {
        region->kind = MEMORY_STACKS;
    } else if (*mapping->path) {
        region->name = mem_strdup(mapping->path);
    }
}

/** The kernel merges anonymous mappings that touch, whatever they are for. */
static void split(const struct attribution *attribution, const struct mapping *mapping,
                  memory_region_list *parts)
{
    const range_list *heap = attribution->request->heap;
    for (uint64_t at = mapping->start; at < mapping->end;) {
        struct memory_region part = {.kind = MEMORY_HEAP, .start = at, .end = at};
        for (const struct range *range;
             part.end < mapping->end && (range = ranges_find(heap, part.end));)
            part.end = MIN(range->end, mapping->end);
        if (part.end == at) {
            size_t before = COUNT_UP_TO(heap->items, heap->count, start, at);
            part.end =
                before < heap->count ? MIN(heap->items[before].start, mapping->end) : mapping->end;
            describe(attribution, mapping, &part);
        }
        at = VEC_PUSH(parts, part)->end;
    }
}

/** The largest part gets what the others leave, so that the sum is the kernel's. */
static void share_out(struct pages *pages, int64_t bytes, memory_region_list *parts)
{
    struct memory_region *largest = parts->items;
    VEC_FOREACH (part, parts) {
        if (part->end - part->start > largest->end - largest->start)
            largest = part;
    }
    VEC_FOREACH (part, parts) {
        if (part == largest)
            continue;
        int64_t counted = (int64_t)pages_resident_bytes(pages, part->start, part->end);
        part->resident_bytes = MIN(counted, bytes);
        bytes -= part->resident_bytes;
    }
    if (largest)
        largest->resident_bytes = bytes;
}

void residency_read(const struct residency_request *request, struct residency *residency)
{
    struct attribution attribution = {.request = request};
    VEC_FOREACH (thread, request->threads) {
        if (thread->tid == request->pages->process->pid)
            attribution.main_thread_pointer = thread->thread_pointer;
        else if (thread->thread_pointer)
            ranges_add(&attribution.thread_blocks, thread->thread_pointer,
                       thread->thread_pointer + 1, (uint64_t)(thread - request->threads->items));
    }
    ranges_sort(&attribution.thread_blocks);

    AUTO_VEC memory_region_list parts = {0};
    VEC_FOREACH (mapping, &request->smaps->maps.mappings) {
        int64_t bytes = smaps_resident_bytes(request->smaps, mapping);
        if (!bytes)
            continue;
        residency->total_bytes += bytes;
        parts.count = 0;
        split(&attribution, mapping, &parts);
        share_out(request->pages, bytes, &parts);
        VEC_FOREACH (part, &parts) {
            residency->bytes[part->kind] += part->resident_bytes;
            if (part->kind != MEMORY_HEAP && part->resident_bytes)
                VEC_PUSH(&residency->regions, *part);
            else
                free(part->name);
        }
    }
    memory_regions_merge(&residency->regions);
    residency->swapped_bytes = request->smaps->swapped_bytes;
    VEC_FREE(&attribution.thread_blocks);
}

void residency_free(struct residency *residency)
{
    VEC_FOREACH (region, &residency->regions)
        free(region->name);
    VEC_FREE(&residency->regions);
}

static int compare_identities(const void *left, const void *right)
{
    const struct memory_region *a = left, *b = right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    return strcmp(a->name ?: "", b->name ?: "") ?: COMPARE(a->start, b->start);
}

/** @b comes after @a in that order. */
static bool is_same_region(const struct memory_region *a, const struct memory_region *b)
{
    return a->kind == b->kind && strcmp(a->name ?: "", b->name ?: "") == 0 &&
           (a->name || b->start < a->end);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct memory_region *a = left, *b = right;
    if (a->growth_bytes != b->growth_bytes)
        return COMPARE(b->growth_bytes, a->growth_bytes);
    return COMPARE(b->resident_bytes, a->resident_bytes) ?: COMPARE(a->start, b->start);
}

void memory_regions_merge(memory_region_list *regions)
{
    VEC_SORT(regions, compare_identities);
    size_t kept = 0;
    VEC_FOREACH (region, regions) {
        struct memory_region *last = kept ? &regions->items[kept - 1] : NULL;
        if (!last || !is_same_region(last, region)) {
            regions->items[kept++] = *region;
            continue;
        }
        last->end = MAX(last->end, region->end);
        last->resident_bytes += region->resident_bytes;
        last->growth_bytes += region->growth_bytes;
        free(region->name);
    }
    regions->count = kept;
    VEC_SORT(regions, compare_ranks);
}
