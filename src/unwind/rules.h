/* For each address in one binary, how to get from a frame there to its caller. */
#pragma once

#include "arch/code.h"
#include "elf/image.h"

enum rule_kind {
    RULE_NONE,     /* only the frame pointer is left to try */
    RULE_LAYOUT,   /* from CFI or Go's tables */
    RULE_INFERRED, /* a layout worked out from machine code, to be checked */
    RULE_EXPRESSIONS,
    RULE_SIGNAL_RETURN,
    RULE_OUTERMOST,
    RULE_STACK_SWITCH,    /* the caller's frame is on a stack that nothing here points to */
    RULE_GO_SYSTEM_STACK, /* likewise, but its return address is where the goroutine was left */
    RULE_GO_INTO_C,       /* the same, if the function there is the one that calls C */
    RULE_GO_STACK_GROWTH, /* the goroutine was left in the caller itself */
};

struct unwind_rule {
    uint8_t kind;
    bool is_plausible; /* as a return address; always true for a pc */
    bool was_planted; /* a return address that no call pushed: it is named as it is, not less one */
    bool is_function_start; /* plausible only because a function starts there */
    bool may_switch_stacks;
    bool is_cgo_call;     /* Go's one way from a goroutine into C */
    bool is_go_scheduler; /* it has put away the goroutine that called it, and never returns */
    bool interrupts;      /* the caller's address is a pc, not a return address */
    union {
        struct frame_layout layout;
        Dwarf_Frame *frame; /* for RULE_EXPRESSIONS; owned by the table */
    };
};

/** Works out each rule once. */
struct rule_table;

/** @image is borrowed. */
struct rule_table *rule_table_new(struct image *image);
void rule_table_free(struct rule_table *table);
DEFINE_CLEANUP(struct rule_table *, rule_table_free)

/** The rule for the pc or return address @address. */
struct unwind_rule rule_table_find(struct rule_table *table, uint64_t address, bool is_return);

/** How far the frame pointer is above the stack pointer there, if the code fixes that. */
bool rule_table_fp_distance(struct rule_table *table, uint64_t address, bool is_return,
                            uint64_t *distance_ret);

/** The rule for code that belongs to no binary, from the code alone. */
struct unwind_rule rule_from_code(const struct code_reader *code, uint64_t address, bool is_return);
