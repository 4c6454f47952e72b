#include "runtime/python/evaluator.h"

#include "util/text.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

/*
 * The compiler moves its rare paths into a function of their own, which stripping leaves without a
 * name. Unlike a true function, that begins with a frame, and one of the evaluator's size.
 */
static bool is_cold_part(struct python_evaluator *evaluator, struct image *image, uint64_t address)
{
    struct image_symbol symbol;
    if (image_symbol_at(image, address, &symbol))
        return text_starts_with(symbol.name, EVALUATOR ".");
    uint64_t start = cfi_function_start(image_cfi(image), address);
    uint64_t middle = evaluator->symbol.address + evaluator->symbol.size / 2;
    struct unwind_rule own = rule_table_find(evaluator->rules, start, false);
    struct unwind_rule hot = rule_table_find(evaluator->rules, middle, false);
    return own.kind == RULE_LAYOUT && hot.kind == RULE_LAYOUT &&
           own.layout.cfa_register == REGISTER_SP && hot.layout.cfa_register == REGISTER_SP &&
           own.layout.cfa_offset == hot.layout.cfa_offset &&
           own.layout.cfa_offset != code_arch.entry_layout.cfa_offset;
}

bool python_evaluator_has(struct python_evaluator *evaluator, const struct frame *frame)
{
    const struct loaded_module *module = &evaluator->context->module;
    struct image *image = module->module->image;
    if (frame->kind != FRAME_NATIVE || frame->address < module->start ||
        frame->address >= module->end)
        return false;
    if (!evaluator->rules) {
        evaluator->rules = rule_table_new(image, NULL);
        image_find_symbol(image, EVALUATOR, &evaluator->symbol);
    }
    uint64_t address = frame->address - frame->is_return_address - module->bias, answer;
    if (address - evaluator->symbol.address < evaluator->symbol.size)
        return true;
    if (!int_map_get(&evaluator->answers, address, &answer)) {
        answer = is_cold_part(evaluator, image, address);
        int_map_put(&evaluator->answers, address, answer);
    }
    return answer;
}

void python_evaluator_free(struct python_evaluator *evaluator)
{
    rule_table_free(evaluator->rules);
    int_map_free(&evaluator->answers);
}
