#include "runtime/v8/deopt_data.h"

#define TRANSLATIONS_INDEX 0
#define WRAPPER_SHARED 8
#define BYTECODE_WRAPPER 16
#define MAX_LITERALS 16384

struct v8_deopt_data v8_deopt_data_of(const struct v8_heap *heap, const struct v8_code *code)
{
    return (struct v8_deopt_data){heap, code,
                                  v8_field(heap, code->object, heap->layout.release.code_data)};
}

uint64_t v8_deopt_element(const struct v8_deopt_data *data, enum v8_deopt_index index)
{
    return v8_element(data->heap, data->array, data->heap->layout.release.deopt_shared + index);
}

uint32_t v8_deopt_exit(const struct v8_deopt_data *data, uint32_t exit, enum v8_exit_field field)
{
    uint64_t index = (uint64_t)V8_EXIT_FIELDS * exit + field + V8_DEOPT_FIRST_EXIT +
                     data->heap->layout.release.deopt_shared;
    return index < v8_length(data->heap, data->array)
               ? (uint32_t)v8_smi(v8_element(data->heap, data->array, index))
               : UINT32_MAX;
}

uint64_t v8_deopt_translations(const struct v8_deopt_data *data)
{
    return v8_element(data->heap, data->array, TRANSLATIONS_INDEX);
}

static uint64_t unwrap_shared(const struct v8_heap *heap, uint64_t value)
{
    int32_t type = heap->layout.types.shared;
    if (v8_type(heap, value) != type)
        value = v8_field(heap, value, WRAPPER_SHARED);
    return v8_type(heap, value) == type ? value : 0;
}

uint64_t v8_deopt_shared(const struct v8_deopt_data *data)
{
    return unwrap_shared(data->heap, v8_deopt_element(data, V8_DEOPT_FUNCTION));
}

uint64_t v8_deopt_literal_shared(const struct v8_deopt_data *data, uint32_t number)
{
    const struct v8_heap *heap = data->heap;
    uint64_t literals = v8_element(heap, data->array, heap->layout.release.deopt_literals);
    return unwrap_shared(heap, v8_element(heap, literals, number));
}

/*
 * Code that has died still points to where its functions were, and others may be there by now. But
 * it also lists their bytecode, which a newcomer would not have.
 */
bool v8_deopt_name(const struct v8_deopt_data *data, struct v8_functions *functions,
                   uint64_t shared, struct v8_function *function_ret)
{
    const struct v8_heap *heap = data->heap;
    const struct v8_release *release = &heap->layout.release;
    uint64_t bytecode = v8_shared_bytecode(heap, shared);
    uint64_t wanted =
        release->literals_wrap_bytecode ? v8_field(heap, bytecode, BYTECODE_WRAPPER) : bytecode;
    uint64_t listed = v8_element(heap, data->array, release->deopt_bytecodes);
    uint32_t count = MIN(v8_length(heap, listed), MAX_LITERALS);
    for (uint32_t i = 0; i < count && wanted; i++) {
        if (v8_element(heap, listed, i) == wanted)
            return v8_functions_name(functions, heap, shared, bytecode, function_ret);
    }
    return false;
}
