/*
 * V8 exports many offsets for debuggers, as v8dbg_* variables, but not the order of a ScopeInfo's
 * optional parts, where a function's name is. So a release that is not listed here is refused.
 */
#include "runtime/v8/layout.h"

#include <stdio.h>

#include "runtime/v8/machine.h"

/* clang-format off */
static const struct v8_release releases[] = {
    {10, 2, .node = 18, .page_heap = 16,
     .function_shared = 24, .shared_scope = 16, .shared_script = 32, .shared_literal_id = 52,
     .code_is_header = true, .header_bytes = 96, .baseline_kind = 11,
     .code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 40,
     .deopt_literals = 2, .deopt_bytecodes = 2, .deopt_shared = 6},
    {11, 3, .node = 20, .page_heap = 16,
     .function_shared = 24, .shared_scope = 16, .shared_script = 32, .shared_literal_id = 52,
     .header_bytes = 16, .baseline_kind = 11,
     .code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
     .deopt_literals = 2, .deopt_bytecodes = 2, .deopt_shared = 6},
    {12, 4, .node = 22, .page_has_metadata = true, .page_heap = 24,
     .function_shared = 32, .shared_scope = 16, .shared_script = 32, .shared_literal_id = 52,
     .header_bytes = 32, .baseline_kind = 10,
     .code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
     .deopt_literals = 2, .deopt_bytecodes = 2, .deopt_shared = 6, .literals_wrap_bytecode = true},
    {13, 6, .node = 24, .page_has_metadata = true, .page_heap = 64,
     .function_shared = 32, .shared_scope = 24, .shared_script = 40, .shared_literal_id = 60,
     .scope_starts_with_position = true,
     .header_bytes = 32, .baseline_kind = 10,
     .code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
     .deopt_literals = 3, .deopt_bytecodes = 2, .deopt_shared = 7, .has_known_translations = true},
};
/* clang-format on */

static struct error *read_constant(struct reader_context *context, const char *name,
                                   int32_t *value_ret)
{
    uint64_t address = reader_symbol(context, name);
    if (!address)
        return error_new(ERROR_FAILURE, "its V8 does not export %s", name);
    if (!remote_read(context->remote, address, value_ret, sizeof(*value_ret)))
        return error_new(ERROR_FAILURE, "cannot read %s from its memory", name);
    return NULL;
}

static struct error *expect_constant(struct reader_context *context, const char *name,
                                     int32_t expected)
{
    int32_t value = 0;
    TRY(read_constant(context, name, &value));
    if (value != expected)
        return error_new(ERROR_FAILURE, "its V8 was built with another layout: %s is %d, not %d",
                         name, value, expected);
    return NULL;
}

static struct error *find_release(struct reader_context *context, struct v8_release *release_ret)
{
    int32_t major = 0, minor = 0;
    TRY(read_constant(context, "_ZN2v88internal7Version6major_E", &major));
    TRY(read_constant(context, "_ZN2v88internal7Version6minor_E", &minor));
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        if (releases[i].major == major && releases[i].minor == minor) {
            *release_ret = releases[i];
            return NULL;
        }
    }
    return error_new(ERROR_FAILURE,
                     "it has V8 %d.%d, and only those of node 18, 20, 22 and 24 are known", major,
                     minor);
}

static struct error *read_types(struct reader_context *context, struct v8_types *types)
{
    const struct {
        const char *name;
        int32_t *value;
    } wanted[] = {
        {"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", &types->bytecode},
        {"v8dbg_type_Code__CODE_TYPE", &types->code},
        {"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", &types->debug_info},
        {"v8dbg_type_FeedbackVector__FEEDBACK_VECTOR_TYPE", &types->feedback},
        {"v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE", &types->interpreter_data},
        {"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", &types->scope},
        {"v8dbg_type_Script__SCRIPT_TYPE", &types->script},
        {"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", &types->shared},
        {"v8dbg_type_WeakArrayList__WEAK_ARRAY_LIST_TYPE", &types->weak_list},
    };
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        TRY(read_constant(context, wanted[i].name, wanted[i].value));
    return NULL;
}

struct error *v8_layout_read(struct reader_context *context, struct v8_layout *layout_ret)
{
    struct v8_release *release = &layout_ret->release;
    TRY(find_release(context, release));
    if (release->code_is_header)
        release->header_bytes = roundup(release->header_bytes, v8_machine.code_alignment);
    snprintf(context->version, sizeof(context->version), "%d", release->node);
    /* A build with pointer compression has fields of half the size. */
    TRY(expect_constant(context, "v8dbg_TaggedSize", sizeof(uint64_t)));
    TRY(expect_constant(context, "v8dbg_class_JSFunction__shared__SharedFunctionInfo",
                        release->function_shared));
    TRY(expect_constant(context, "v8dbg_CodeKindBaseline", release->baseline_kind));
    return read_types(context, &layout_ret->types);
}
