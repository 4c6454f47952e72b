#include "heap/free_lists.h"

#define WINDOW_BYTES (64 * KIB)
/* A list is read through the window once it has stayed close by for this many steps. */
#define NEARBY_STEPS 16
#define NEARBY_BYTES (4 * KIB)
#define MAX_SCATTERED_STEPS 8000000
#define STEPS_PER_REPORT 1024
#define MAX_LARGE_CHUNKS 4096
#define MAX_LARGE_CHUNK_BYTES (8 * MIB)
/* The head of a busy fast bin changes all the time, but what lies deeper does not. */
#define ATTEMPTS 3
#define FEW_STEPS 1024

struct cursor {
    uint64_t size; /* of each chunk, or 0 if they differ */
    uint64_t link; /* to the next chunk, or 0 at the end */
    uint64_t count;
    uint64_t distance, nearby_steps;
    uint64_t landmark; /* an earlier link, to which only a circular list comes back */
};

/** One try at following some lists. */
struct pass {
    struct free_lists *lists;
    bool is_mangled;
    uint64_t link_offset; /* from a chunk to where links point */
    struct cursor cursors[MALLOC_CACHE_MAX_BINS];
    size_t cursor_count;
    VEC(uint64_t) large_sizes;
    uint64_t steps, torn_lists;
};

struct window {
    uint64_t start;
    char *bytes; /* NULL until it is needed */
};

static bool is_in_window(const struct window *window, uint64_t address)
{
    return window->bytes && address - window->start <= WINDOW_BYTES - sizeof(struct malloc_chunk);
}

static bool read_chunk(struct pass *pass, struct window *window, const struct cursor *cursor,
                       struct malloc_chunk *chunk_ret)
{
    struct free_lists *lists = pass->lists;
    uint64_t address = cursor->link - pass->link_offset;
    if (!is_in_window(window, address) && cursor->nearby_steps >= NEARBY_STEPS) {
        window->bytes = window->bytes ?: mem_alloc(WINDOW_BYTES, 1);
        /* Nearly all of it lies on the side to which the list is heading. */
        bool descends = cursor->link < cursor->landmark;
        window->start =
            address - MIN(address, descends ? WINDOW_BYTES - NEARBY_BYTES : NEARBY_BYTES);
        page_source_read(lists->memory, window->start, window->bytes, WINDOW_BYTES);
    }
    if (is_in_window(window, address)) {
        memcpy(chunk_ret, window->bytes + (address - window->start), sizeof(*chunk_ret));
        return true;
    }
    lists->is_cut_short |= ++lists->scattered_steps > MAX_SCATTERED_STEPS;
    return !lists->is_cut_short &&
           page_source_read(lists->memory, address, chunk_ret, sizeof(*chunk_ret));
}

static bool has_right_size(struct pass *pass, const struct cursor *cursor, uint64_t size)
{
    if (cursor->size)
        return size == cursor->size;
    if (size % CHUNK_ALIGNMENT || size < CHUNK_MIN_BYTES || size > MAX_LARGE_CHUNK_BYTES ||
        pass->large_sizes.count == MAX_LARGE_CHUNKS)
        return false;
    VEC_PUSH(&pass->large_sizes, size);
    return true;
}

static void step(struct pass *pass, struct window *window, struct cursor *cursor)
{
    struct malloc_chunk chunk;
    uint64_t link = cursor->link;
    bool is_sound =
        (++pass->steps % STEPS_PER_REPORT || heap_progress_advance(pass->lists->progress, 0)) &&
        link % CHUNK_ALIGNMENT == 0 && read_chunk(pass, window, cursor, &chunk) &&
        has_right_size(pass, cursor, chunk_size(chunk.head));
    if (!is_sound) {
        pass->torn_lists++;
        cursor->link = 0;
        return;
    }
    cursor->link = pass->is_mangled ? chunk_decode_link(link - pass->link_offset, chunk.data[0])
                                    : chunk.data[0];
    uint64_t distance = MAX(link, cursor->link) - MIN(link, cursor->link);
    cursor->distance += MIN(distance, WINDOW_BYTES);
    cursor->nearby_steps = distance <= NEARBY_BYTES ? cursor->nearby_steps + 1 : 0;
    cursor->count++;
    if (powerof2(cursor->count))
        cursor->landmark = link;
    if (cursor->link == cursor->landmark) {
        pass->torn_lists++;
        cursor->link = cursor->count = 0;
    }
}

/** Lists that were freed in one sweep run side by side, and so can share what is read. */
static struct cursor *hindmost_cursor(struct pass *pass)
{
    struct cursor *hindmost = NULL;
    for (struct cursor *cursor = pass->cursors; cursor < pass->cursors + pass->cursor_count;
         cursor++) {
        if (cursor->link && (!hindmost || cursor->distance < hindmost->distance))
            hindmost = cursor;
    }
    return hindmost;
}

static void follow(struct pass *pass)
{
    struct window window = {0};
    for (struct cursor *leader; (leader = hindmost_cursor(pass));) {
        step(pass, &window, leader);
        for (size_t i = 0; window.bytes && i < pass->cursor_count; i++) {
            struct cursor *cursor = &pass->cursors[i];
            while (cursor->link && is_in_window(&window, cursor->link - pass->link_offset))
                step(pass, &window, cursor);
        }
    }
    free(window.bytes);
}

static struct pass run_pass(struct free_lists *lists, const uint64_t *heads, size_t count,
                            uint64_t link_offset, bool is_mangled)
{
    struct pass pass = {.lists = lists, .is_mangled = is_mangled, .link_offset = link_offset};
    for (size_t i = 0; i < count; i++) {
        if (heads[i])
            pass.cursors[pass.cursor_count++] =
                (struct cursor){.size = malloc_bin_size(i), .link = heads[i]};
    }
    follow(&pass);
    return pass;
}

/** Keep the better of two passes in @best. */
static void keep_better(struct pass *best, struct pass other)
{
    bool is_better = best->torn_lists && (!other.torn_lists || other.steps > best->steps);
    free(is_better ? best->large_sizes.items : other.large_sizes.items);
    if (is_better)
        *best = other;
}

/** Whether links are mangled shows in which reading of them leads to the ends of the lists. */
static struct pass run_both_ways(struct free_lists *lists, const uint64_t *heads, size_t count,
                                 uint64_t link_offset)
{
    struct pass best = run_pass(lists, heads, count, link_offset, true);
    if (best.torn_lists)
        keep_better(&best, run_pass(lists, heads, count, link_offset, false));
    return best;
}

/** Takes over @pass. */
static uint64_t take_from_census(struct pass *pass)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pass->cursor_count; i++) {
        const struct cursor *cursor = &pass->cursors[i];
        if (cursor->size)
            census_adjust(pass->lists->census, cursor->size, -(int64_t)cursor->count);
        bytes += cursor->size * cursor->count;
    }
    VEC_FOREACH (size, &pass->large_sizes) {
        census_adjust(pass->lists->census, *size, -1);
        bytes += *size;
    }
    VEC_FREE(&pass->large_sizes);
    return bytes;
}

static uint64_t take_tallied(struct free_lists *lists, const struct fast_tally *tally)
{
    uint64_t bytes = 0;
    for (size_t bin = 0; bin < MALLOC_FAST_BINS; bin++) {
        census_adjust(lists->census, malloc_bin_size(bin), -(int64_t)tally->counts[bin]);
        bytes += malloc_bin_size(bin) * tally->counts[bin];
    }
    return bytes;
}

uint64_t free_lists_take_fast_bins(struct free_lists *lists, const struct malloc_state *state,
                                   const struct malloc_arena *arena, struct fast_tally *tally)
{
    enum tally_verdict verdict = fast_tally_judge(tally, arena->fast_bins);
    lists->is_estimate |= verdict == TALLY_CLOSE;
    if (verdict != TALLY_USELESS)
        return take_tallied(lists, tally);

    struct pass best = {.lists = lists, .torn_lists = 1};
    struct malloc_arena now;
    for (int attempt = 0; attempt < ATTEMPTS && best.torn_lists && best.steps < FEW_STEPS &&
                          malloc_read_arena(state, arena->address, &now);
         attempt++)
        keep_better(&best, run_both_ways(lists, now.fast_bins, MALLOC_FAST_BINS, 0));
    lists->has_broken_bins |= best.torn_lists > 0;
    return take_from_census(&best);
}

uint64_t free_lists_take_cache(struct free_lists *lists, const struct malloc_cache *cache)
{
    struct pass pass = run_both_ways(lists, cache->bins, MALLOC_CACHE_MAX_BINS, CHUNK_HEADER_BYTES);
    return take_from_census(&pass);
}
