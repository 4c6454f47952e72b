/* What depends on the instruction set in Go's frames and threads. Each machine has one file. */
#pragma once

#include "arch/tls.h"
#include "runtime/go/records.h"
#include "runtime/go/table.h"
#include "unwind/hooks.h"

#define GO_NOT_ON_STACK (-1)

/** A frame on a goroutine's stack. Distances are from its stack pointer. */
struct go_frame {
    int64_t size;      /* to that of its caller */
    int64_t return_at; /* GO_NOT_ON_STACK while the return address is in the link register */
    int64_t link_at;   /* where the caller's link register is kept, or GO_NOT_ON_STACK */
};

struct go_machine {
    /** Where a thread's g is when the binary does not say that it is in a variable. */
    struct go_thread_shape thread;

    /** The functions that store a g in its variable, the plainest first; and then NULL. */
    const char *g_setters[3];
    /** If not NULL, only a binary with this function uses that variable. */
    const char *g_variable_witness;
    /** Understand the @size bytes of such a setter, which are at @address. */
    bool (*decode_g_setter)(const unsigned char *code, size_t size, uint64_t address,
                            struct variable_access *access_ret);

    /** For a function that has stayed on its stack, and whose frame has a known size. */
    struct go_frame (*frame_of)(const struct go_function *function);

    /** These make `struct unwind_hooks`. @function is the one at @address. */
    bool (*find_rule)(struct image *image, const struct go_function *function, uint64_t address,
                      bool is_return, struct unwind_rule *rule);
    struct runtime_caller (*find_caller)(const struct snapshot *snapshot,
                                         const struct registers *frame, unsigned marks,
                                         unsigned marks_so_far);
    /** NULL without a link register. */
    bool (*rules_out_call)(struct image *image, const struct go_function *function,
                           uint64_t address, unsigned null_arguments);
};

extern const struct go_machine go_machine;
