#include "recorder/stack_pieces.h"

#include "unwind/stack_memory.h"

#define FIRST_PIECE_BYTES (32 * KIB)
#define GROWTH 4
#define UNUSED_WALKS 256 /* after which a piece is no longer worth copying */

/* The smallest page. The whole of it is mapped, and the next sample may need a little more. */
#define PIECE_ALIGNMENT (4 * KIB)

static bool holds(const struct plan_piece *piece, uint64_t address)
{
    return address - piece->start < piece->size;
}

/** The range that was copied for @piece, or the count of ranges if there is none. */
static size_t range_of(const struct snapshot *snapshot, const struct plan_piece *piece)
{
    for (size_t i = snapshot->range_count; i-- > 1;) {
        uint64_t offset = piece->start - snapshot->ranges[i].start;
        if (offset <= snapshot->ranges[i].size && offset < PIECE_ALIGNMENT)
            return i;
    }
    return snapshot->range_count;
}

static bool drop_unused(struct stack_pieces *pieces, const struct snapshot *snapshot,
                        uint32_t used_ranges)
{
    size_t kept = 0;
    for (struct known_piece *piece = pieces->items; piece < pieces->items + pieces->count;
         piece++) {
        if (used_ranges >> range_of(snapshot, &piece->planned) & 1)
            piece->used_at = pieces->walks;
        if (pieces->walks - piece->used_at < UNUSED_WALKS)
            pieces->items[kept++] = *piece;
    }
    bool has_dropped = kept < pieces->count;
    pieces->count = kept;
    return has_dropped;
}

/** The piece of which the copy ended shortly before @address, for no reason but its size. */
static struct known_piece *find_short_piece(struct stack_pieces *pieces,
                                            const struct snapshot *snapshot, uint64_t address)
{
    for (struct known_piece *piece = pieces->items; piece < pieces->items + pieces->count;
         piece++) {
        size_t i = range_of(snapshot, &piece->planned);
        if (i < snapshot->range_count && stack_range_falls_short(snapshot, i, address))
            return piece;
    }
    return NULL;
}

/** NULL if this walk has needed all of them. */
static struct known_piece *find_room(struct stack_pieces *pieces)
{
    if (pieces->count < PLAN_MAX_PIECES)
        return &pieces->items[pieces->count++];
    struct known_piece *oldest = pieces->items;
    for (struct known_piece *piece = oldest; piece < pieces->items + pieces->count; piece++) {
        if (piece->used_at < oldest->used_at)
            oldest = piece;
    }
    return oldest->used_at == pieces->walks ? NULL : oldest;
}

/** Pieces tend to be alike, and each size that proves too small costs a sample. */
static size_t likely_size(const struct stack_pieces *pieces, const struct built_stack *built)
{
    size_t size = MAX(FIRST_PIECE_BYTES, GROWTH * built->used_bytes);
    for (size_t i = 0; i < pieces->count; i++)
        size = MAX(size, pieces->items[i].planned.size);
    return MIN(size, SNAPSHOT_MAX_STACK_BYTES);
}

static bool add_missing(struct stack_pieces *pieces, const struct snapshot *snapshot,
                        const struct built_stack *built)
{
    uint64_t address = built->missing_address;
    /* It is on its way, or cannot be read. */
    for (size_t i = 0; i < pieces->count; i++) {
        if (holds(&pieces->items[i].planned, address) &&
            (range_of(snapshot, &pieces->items[i].planned) == snapshot->range_count ||
             address - pieces->items[i].planned.start < PIECE_ALIGNMENT))
            return false;
    }
    struct known_piece *piece = find_short_piece(pieces, snapshot, address);
    if (piece) {
        if (holds(&piece->planned, address) || piece->planned.size == SNAPSHOT_MAX_STACK_BYTES)
            return false;
        piece->planned.size = MIN(GROWTH * MAX(piece->planned.size, address - piece->planned.start),
                                  SNAPSHOT_MAX_STACK_BYTES);
        return true;
    }
    size_t size = likely_size(pieces, built);
    /* More of the first range is a matter of the plan's limit. */
    if (stack_range_falls_short(snapshot, 0, address) || !(piece = find_room(pieces)))
        return false;
    *piece = (struct known_piece){{address - address % PIECE_ALIGNMENT, size}, pieces->walks};
    return true;
}

enum pieces_change stack_pieces_revise(struct stack_pieces *pieces, const struct snapshot *snapshot,
                                       const struct built_stack *built)
{
    pieces->walks++;
    bool has_dropped = drop_unused(pieces, snapshot, built->used_ranges);
    if (built->missing_address && add_missing(pieces, snapshot, built))
        return PIECES_MORE;
    return has_dropped ? PIECES_FEWER : PIECES_SAME;
}

void stack_pieces_plan(const struct stack_pieces *pieces, struct capture_plan *plan)
{
    for (plan->piece_count = 0; plan->piece_count < pieces->count; plan->piece_count++)
        plan->pieces[plan->piece_count] = pieces->items[plan->piece_count].planned;
}
