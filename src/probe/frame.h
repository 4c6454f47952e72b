/* What the two halves of the BPF program agree on. */
#pragma once

#include "probe/assembler.h"
#include "probe/subject.h"

#define CALLER_WORDS 16 /* of the process's stack, in which a site's callers are looked for */

/** The program's stack. */
struct program_frame {
    struct pending_call call;
    struct followed_block block;
    uint64_t key, word, ids, start_ns, stack_top;
    uint64_t caller_words[CALLER_WORDS];
};

#define LOCAL(member)                                                                              \
    ((long)offsetof(struct program_frame, member) - (long)sizeof(struct program_frame))
#define PENDING(member) offsetof(struct pending_call, member)
#define CONTROL(member) offsetof(struct probe_control, member)

/* The registers that helpers preserve. */
#define R_CALL R6  /* the struct pending_call; before that, the registers at the probe */
#define R_SLOT R7  /* the call's return slot */
#define R_BLOCK R8 /* its result */
#define R_CONTROL R9

/** Call a helper with a map and the key at @key in the frame. R3 and R4 are left as they are. */
#define CALL_MAP(helper, fd, key) (SET_MAP(R1, fd), ADDRESS(R2, FRAME, LOCAL(key)), CALL(helper))

/** Add 1 to a member of the control block. Destroys R1. */
#define COUNT(member) (SET(R1, 1), ATOMIC_ADD(R_CONTROL, CONTROL(member), R1))

/** The address of the history of `block`'s site, into @to. */
#define FIND_HISTORY(to)                                                                           \
    (LOAD(to, FRAME, LOCAL(block.site)), OP(to, AND, (1 << SITE_BITS) - 1),                        \
     OP(to, MUL, sizeof(struct site_history)), OP(to, ADD, CONTROL(sites)),                        \
     OP_REG(to, ADD, R_CONTROL))

/** Append the code that may take a sample of a successful call, and then ends the program. */
void sampling_emit(struct assembler *as, const struct probe_subject *subject);
