/*
 * What Go's table does not say of its hand-written code for aarch64. That code is short and runs
 * from top to bottom, so it is read in that order.
 */
#pragma once

#include "arch/code.h"
#include "arch/tls.h"

/** What the instructions from the entry of a function up to an address in it have done. */
struct go_a64_progress {
    unsigned sp_moves; /* to where the table cannot follow */
    bool has_other_g;  /* in x28 */
    bool has_other_fp; /* than the one that its prologue sets */
    bool has_called;   /* so x30 is lost, unless it was saved */
    bool has_returned; /* on another path */
    bool has_popped;   /* its frame, on this path, by a load that the table may not count */
    bool has_saved_link;
    bool points_to_local; /* it has taken the address of one since it last branched or called */

    /* If x30 was saved through the stack pointer: by which instruction, and how far above. */
    uint64_t link_saved_at;
    int32_t link_offset;
};

/** False if the code from @entry up to @address is unreadable, or too long to be hand-written. */
bool go_a64_read_progress(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct go_a64_progress *progress_ret);

/** Understand runtime.save_g, whose first @size bytes are in @code and at @address. */
bool go_a64_decode_g_setter(const unsigned char *code, size_t size, uint64_t address,
                            struct variable_access *access_ret);
