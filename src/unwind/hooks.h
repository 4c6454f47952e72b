/* How a runtime takes part in the walk through the code of a binary that it has compiled. */
#pragma once

#include "arch/code.h"
#include "elf/image.h"
#include "sample/snapshot.h"

enum rule_kind {
    RULE_NONE,     /* only the frame pointer is left to try */
    RULE_LAYOUT,   /* from CFI or a runtime's tables */
    RULE_INFERRED, /* a layout worked out from machine code, to be checked */
    RULE_EXPRESSIONS,
    RULE_SIGNAL_RETURN,
    RULE_OUTERMOST,
    RULE_STACK_SWITCH, /* the caller's frame is on a stack that nothing here points to */
    RULE_RUNTIME,      /* likewise, but the runtime's find_caller() may know where */
};

/** How to get from a frame at one address to its caller. */
struct unwind_rule {
    uint8_t kind;
    bool is_plausible; /* as a return address; always true for a pc */
    bool was_planted; /* a return address that no call pushed: it is named as it is, not less one */
    bool is_function_start; /* plausible only because a function starts there */
    bool may_switch_stacks;
    bool has_stale_fp;     /* the frame pointer is still that of a context that has been left */
    bool awaits_inference; /* which takes long, and a runtime may know the frame anyway */
    bool has_alternatives; /* to an inferred layout */
    bool interrupts;       /* the caller's address is a pc, not a return address */
    uint8_t marks;         /* bits whose meaning is the runtime's */
    union {
        struct frame_layout layout;
        Dwarf_Frame *frame; /* for RULE_EXPRESSIONS; owned by the table */
    };
};

/** Where the callers of a frame with RULE_RUNTIME are. */
struct runtime_caller {
    enum {
        CALLER_LOST,
        CALLER_NONE,  /* the stack is whole as it is */
        CALLER_AT,    /* the caller's frame has this sp and return address */
        CALLER_ABOVE, /* the frame itself has this sp, so its rule's layout leads to the caller */
    } kind;
    uint64_t sp, pc;
    uint8_t required_marks; /* a caller whose rule lacks one of these is not the true one */
};

struct unwind_hooks {
    /** Complete @rule for the pc or return address @address. False if that code is not its own. */
    bool (*find_rule)(struct image *image, uint64_t address, bool is_return,
                      struct unwind_rule *rule);

    /** Where its function at @address starts, or 0. */
    uint64_t (*function_start)(struct image *image, uint64_t address);

    /** @marks are those of the rule of @frame, and @marks_so_far of all frames up to it. */
    struct runtime_caller (*find_caller)(const struct snapshot *snapshot,
                                         const struct registers *frame, unsigned marks,
                                         unsigned marks_so_far);

    /**
     * Whether the call of a leaf that returns to @address cannot have led to a system call with
     * just the @null_arguments, which has a bit for each.
     */
    bool (*rules_out_call)(struct image *image, uint64_t address, unsigned null_arguments);
};
