/* For each address in one binary, how to get from a frame there to its caller. */
#pragma once

#include "unwind/hooks.h"

/** Works out each rule once. */
struct rule_table;

/** @image is borrowed. @hooks are those of the runtime that compiled it, or NULL. */
struct rule_table *rule_table_new(struct image *image, const struct unwind_hooks *hooks);
void rule_table_free(struct rule_table *table);
DEFINE_CLEANUP(struct rule_table *, rule_table_free)

const struct unwind_hooks *rule_table_hooks(const struct rule_table *table);
const struct code_reader *rule_table_code(const struct rule_table *table);

/** Where the function that holds @address starts, or 0. */
uint64_t rule_table_function_start(struct rule_table *table, uint64_t address);

/** As in `struct unwind_hooks`; false without those. */
bool rule_table_rules_out_call(struct rule_table *table, uint64_t address, unsigned null_arguments);

/** The rule for the pc or return address @address. */
struct unwind_rule rule_table_find(struct rule_table *table, uint64_t address, bool is_return);

/** Likewise, after reading the machine code if the rule `awaits_inference`. */
struct unwind_rule rule_table_infer(struct rule_table *table, uint64_t address, bool is_return);

/** All the layouts for a rule that `has_alternatives`, its own first. */
struct layout_choice rule_table_choice(const struct rule_table *table, uint64_t address,
                                       bool is_return);

/** How far the frame pointer is above the stack pointer there, if the code fixes that. */
bool rule_table_fp_distance(struct rule_table *table, uint64_t address, bool is_return,
                            uint64_t *distance_ret);

/** The rule for code that belongs to no binary, from the code alone. */
struct unwind_rule rule_from_code(const struct code_reader *code, uint64_t address, bool is_return);
