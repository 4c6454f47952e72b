#include "runtime/go/aarch64_code.h"

#include <string.h>

#include "arch/aarch64/decode.h"
#include "util/macros.h"

#define MAX_FUNCTION_BYTES (256 * KIB)
#define CHUNK_WORDS 256
#define GO_TEMPORARY 27
#define GO_G 28

#define READS_THREAD_POINTER 0xd53bd040U /* mrs x0, tpidr_el0 */
#define STORES_G 0xf83b681cU             /* str x28, [x0, x27] */

static bool writes(const struct a64_instruction *instruction, unsigned number)
{
    return instruction->writes >> number & 1;
}

static bool is_from_sp(const struct a64_instruction *instruction)
{
    return instruction->base == A64_SP && instruction->operation != A64_OTHER;
}

static void note_store(struct go_a64_progress *progress, const struct a64_instruction *store,
                       uint64_t address)
{
    if (progress->has_saved_link || (store->target != A64_LR && store->second != A64_LR))
        return;
    progress->has_saved_link = true;
    if (store->base == A64_SP) {
        progress->link_saved_at = address;
        progress->link_offset = (int32_t)store->immediate + (store->target == A64_LR ? 0 : 8);
    }
}

static void note(struct go_a64_progress *progress, const struct a64_instruction *instruction,
                 uint64_t address)
{
    enum a64_operation operation = instruction->operation;
    progress->sp_moves += writes(instruction, A64_SP) && !is_from_sp(instruction);
    progress->has_other_g |= writes(instruction, GO_G);
    progress->has_other_fp |= writes(instruction, A64_FP) && !is_from_sp(instruction);
    progress->has_called |= operation == A64_CALL;
    progress->has_returned |= operation == A64_RETURN;
    if (operation == A64_STORE)
        note_store(progress, instruction, address);
    else if (operation == A64_LOAD && instruction->target == A64_LR && is_from_sp(instruction))
        progress->has_popped = instruction->step > 0;
    else if (operation == A64_ADD && instruction->base == A64_SP)
        progress->points_to_local |= instruction->target < A64_FP;
    else if (a64_changes_flow(instruction))
        progress->has_popped = progress->points_to_local = false;
}

bool go_a64_read_progress(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct go_a64_progress *progress_ret)
{
    *progress_ret = (struct go_a64_progress){0};
    if (address - entry > MAX_FUNCTION_BYTES || (address - entry) % A64_LENGTH)
        return false;
    for (uint64_t at = entry; at != address;) {
        uint32_t words[CHUNK_WORDS];
        size_t size = MIN(sizeof(words), address - at);
        if (code->read(code->source, at, words, size) != size)
            return false;
        for (size_t i = 0; i < size / A64_LENGTH; i++, at += A64_LENGTH) {
            struct a64_instruction instruction = a64_decode(words[i], at);
            note(progress_ret, &instruction, at);
        }
    }
    return true;
}

/** The linker makes the offset a constant, or leaves it to be loaded from the GOT. */
static bool follow_offset(const struct a64_instruction *instruction, uint64_t *value,
                          bool *is_loaded)
{
    uint64_t immediate = (uint64_t)instruction->immediate;
    if (*is_loaded || instruction->target != GO_TEMPORARY)
        return false;
    switch (instruction->operation) {
    case A64_CONSTANT:
    case A64_ADDRESS:
        *value = immediate;
        return true;
    case A64_INSERT:
        *value = (*value & ~(UINT64_C(0xffff) << instruction->shift)) | immediate;
        return true;
    case A64_LOAD:
        *value += immediate;
        return *is_loaded = instruction->base == GO_TEMPORARY;
    default:
        return false;
    }
}

bool go_a64_decode_g_setter(const unsigned char *code, size_t size, uint64_t address,
                            struct variable_access *access_ret)
{
    bool has_thread_pointer = false, is_loaded = false;
    uint64_t value = 0;
    for (size_t at = 0; at + A64_LENGTH <= size; at += A64_LENGTH) {
        uint32_t word;
        memcpy(&word, code + at, sizeof(word));
        if (!has_thread_pointer || word == A64_NOP) {
            has_thread_pointer |= word == READS_THREAD_POINTER;
            continue;
        }
        if (word == STORES_G) {
            *access_ret = is_loaded ? (struct variable_access){.offset_address = value}
                                    : (struct variable_access){.offset = (int64_t)value};
            return value;
        }
        struct a64_instruction instruction = a64_decode(word, address + at);
        if (!follow_offset(&instruction, &value, &is_loaded))
            return false;
    }
    return false;
}
