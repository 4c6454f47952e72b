#include "runtime/hotspot/aarch64_gaps.h"

#include "arch/aarch64/decode.h"
#include "runtime/hotspot/aarch64_trace.h"

#define PUSH_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */
#define POINT_AT_IT 0x910003fdU /* mov x29, sp */
#define DROP_FRAME 0x910003bfU  /* mov sp, x29 */
#define POP_RECORD 0xa8c17bfdU  /* ldp x29, x30, [sp], #16 */

/** stp xzr, xNUMBER, [sp, #64]: of the slots that lead to the caller, this is filled last. */
#define SAVE_CALLER_SP(number) (0xa90403ffU | (uint32_t)(number) << 10)

#define EXPRESSION_STACK 20 /* the caller's stack pointer comes back through this register */
#define MAX_RESTORE_DISTANCE 6

/* Places in a codelet are counted in instructions. */

static size_t length_of(const struct hotspot_codelet *codelet)
{
    return codelet->size / A64_LENGTH;
}

static uint32_t word_at(const struct hotspot_codelet *codelet, size_t at)
{
    uint32_t word = 0;
    if (at < length_of(codelet))
        memcpy(&word, codelet->bytes + at * A64_LENGTH, A64_LENGTH);
    return word;
}

/** The place after the first @word from @at on, or 0. */
static size_t after(const struct hotspot_codelet *codelet, size_t at, uint32_t word)
{
    while (at < length_of(codelet)) {
        if (word_at(codelet, at++) == word)
            return at;
    }
    return 0;
}

static size_t after_exit(const struct hotspot_codelet *codelet, size_t at)
{
    while (at < length_of(codelet)) {
        enum a64_operation operation = a64_decode(word_at(codelet, at++), 0).operation;
        if (operation == A64_RETURN || operation == A64_JUMP)
            break;
    }
    return at;
}

static bool restores_sp(const struct hotspot_codelet *codelet, size_t at)
{
    for (size_t i = 0; i < MAX_RESTORE_DISTANCE; i++) {
        if (hotspot_a64_sets_sp(word_at(codelet, at + i), EXPRESSION_STACK))
            return true;
    }
    return false;
}

/** Returns @end. */
static size_t add(const struct hotspot_codelet *codelet, size_t start, size_t end,
                  struct hotspot_gap gap, hotspot_gaps *gaps)
{
    gap.start = codelet->address + start * A64_LENGTH;
    gap.end = codelet->address + end * A64_LENGTH;
    if (start < end)
        VEC_PUSH(gaps, gap);
    return end;
}

void hotspot_a64_find_gaps(const struct hotspot_codelet *codelet, hotspot_gaps *gaps)
{
    size_t at = 0;
    if (codelet->is_method_entry) {
        /* A few methods, such as Math.sqrt, have an entry that does their work without a frame. */
        size_t built =
            after(codelet, 0, SAVE_CALLER_SP(hotspot_a64_caller_sp_register(codelet->version)));
        at = add(codelet, 0, built ?: length_of(codelet),
                 (struct hotspot_gap){.has_method = built > 0}, gaps);
    }
    while (at < length_of(codelet)) {
        uint32_t word = word_at(codelet, at++), next = word_at(codelet, at);
        if (word == DROP_FRAME && next == POP_RECORD && restores_sp(codelet, at + 1)) {
            at = add(codelet, at, after_exit(codelet, at), (struct hotspot_gap){0}, gaps);
        } else if (word == PUSH_RECORD && next == POINT_AT_IT) {
            size_t popped = after(codelet, at, POP_RECORD);
            if (!popped)
                break;
            at = add(codelet, at + 1, popped, (struct hotspot_gap){.is_within_frame = true}, gaps);
        }
    }
}
