#include "runtime/v8/functions.h"

#define SHARED_DATA 8 /* bytecode, something that leads to it, or a builtin's number */
#define INTERPRETER_DATA_BYTECODE 8
#define FEEDBACK_SHARED 24
#define DEBUG_INFO_SCRIPT 24
#define SCRIPT_NAME 16
#define SCRIPT_TYPE 48
#define SCRIPT_TYPE_WASM 3

/* A ScopeInfo starts with three words. Its flags say which other parts follow. */
#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_PARTS 32
#define SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)
#define SCOPE_MAX_LISTED_LOCALS 74 /* the names of more are in a hash table */

#define MAX_FUNCTIONS 65536
#define MAX_ATTEMPTS 100

/** Addresses are used again, but a script's id and a function's number in it are not. */
struct identity {
    uint64_t bytecode, scope, script, script_id, literal_id;
};

struct v8_named_function {
    struct identity identity;
    struct v8_function function;
    int64_t alive_since_ns;
    unsigned attempts;
};

uint64_t v8_closure_shared(const struct v8_heap *heap, uint64_t closure)
{
    uint64_t shared = v8_field(heap, closure, heap->layout.release.function_shared);
    return v8_type(heap, shared) == heap->layout.types.shared ? shared : 0;
}

uint64_t v8_feedback_shared(const struct v8_heap *heap, uint64_t vector)
{
    return v8_type(heap, vector) == heap->layout.types.feedback
               ? v8_field(heap, vector, FEEDBACK_SHARED)
               : 0;
}

bool v8_shared_is_builtin(const struct v8_heap *heap, uint64_t shared)
{
    if (!shared)
        return false;
    if (!v8_is_object(v8_field(heap, shared, SHARED_DATA)))
        return true;
    uint64_t script = v8_field(heap, shared, heap->layout.release.shared_script);
    return v8_type(heap, script) == heap->layout.types.script &&
           v8_smi(v8_field(heap, script, SCRIPT_TYPE)) == SCRIPT_TYPE_WASM;
}

/** @data is bytecode, or holds it together with a copy of the interpreter's entry. */
static uint64_t bytecode_in(const struct v8_heap *heap, uint64_t data)
{
    if (v8_type(heap, data) == heap->layout.types.interpreter_data)
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return v8_type(heap, data) == heap->layout.types.bytecode ? data : 0;
}

uint64_t v8_baseline_bytecode(const struct v8_heap *heap, uint64_t code)
{
    return bytecode_in(heap, v8_field(heap, code, heap->layout.release.code_data));
}

uint64_t v8_shared_bytecode(const struct v8_heap *heap, uint64_t shared)
{
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    return v8_type(heap, data) == heap->layout.types.code ? v8_baseline_bytecode(heap, data)
                                                          : bytecode_in(heap, data);
}

static bool identify(const struct v8_heap *heap, uint64_t shared, struct identity *identity_ret)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t script = v8_field(heap, shared, layout->release.shared_script);
    if (v8_type(heap, script) == layout->types.debug_info)
        script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
    *identity_ret = (struct identity){v8_shared_bytecode(heap, shared),
                                      v8_field(heap, shared, layout->release.shared_scope), script,
                                      v8_field(heap, script, V8_SCRIPT_ID),
                                      v8_int32(heap, shared, layout->release.shared_literal_id)};
    return v8_type(heap, shared) == layout->types.shared &&
           v8_type(heap, script) == layout->types.script;
}

static bool is_same(const struct identity *a, const struct identity *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

struct scope {
    uint64_t name, inferred_name; /* strings, or else there is none */
    uint32_t start;               /* in the source */
};

static struct scope read_scope(const struct v8_heap *heap, uint64_t info)
{
    bool starts_with_position = heap->layout.release.scope_starts_with_position;
    /* The release that moved the position also made the flags a plain integer. */
    int32_t flags = starts_with_position ? v8_int32(heap, info, SCOPE_FLAGS)
                                         : v8_smi(v8_field(heap, info, SCOPE_FLAGS));
    uint64_t locals = (uint32_t)v8_smi(v8_field(heap, info, SCOPE_LOCAL_COUNT));
    uint64_t skipped = (starts_with_position ? 2 : 0) +
                       (locals > SCOPE_MAX_LISTED_LOCALS ? 1 : locals) + locals +
                       !!(flags & SCOPE_HAS_CLASS_VARIABLE);
    uint64_t at = SCOPE_PARTS + V8_WORD_BYTES * skipped;
    struct scope scope = {0};
    if (flags & SCOPE_HAS_NAME) {
        scope.name = v8_field(heap, info, at);
        at += 2 * V8_WORD_BYTES;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        scope.inferred_name = v8_field(heap, info, at);
        at += V8_WORD_BYTES;
    }
    scope.start = v8_smi(v8_field(heap, info, starts_with_position ? SCOPE_PARTS : at));
    return scope;
}

/** Leaves *@text alone if it is set, or if @value is empty or no string. False if unreadable. */
static bool fill_text(const struct v8_heap *heap, uint64_t value, char **text)
{
    if (*text || !v8_is_object(value))
        return true;
    if (!v8_is_string(heap, value))
        return v8_type(heap, value) != V8_NO_TYPE;
    AUTO_FREE char *found = v8_string_text(heap, value);
    if (!found)
        return false;
    if (*found)
        *text = TAKE(found);
    return true;
}

static bool describe(struct v8_functions *functions, const struct v8_heap *heap, uint64_t shared,
                     const struct identity *identity, struct v8_function *function_ret)
{
    heap->remote->failed = false;
    struct scope scope = read_scope(heap, identity->scope);
    uint64_t script_name = v8_field(heap, identity->script, SCRIPT_NAME);
    AUTO_FREE char *name = NULL, *file = NULL;
    if (v8_type(heap, identity->scope) != heap->layout.types.scope ||
        !fill_text(heap, scope.name, &name) || !fill_text(heap, scope.inferred_name, &name) ||
        !fill_text(heap, script_name, &file) || heap->remote->failed)
        return false;
    int64_t line = v8_lines_find(&functions->lines, heap, identity->script, scope.start);

    /* The process runs on, so what was read counts only if nothing has moved since. */
    remote_forget(heap->remote);
    struct identity now;
    struct scope scope_now = read_scope(heap, identity->scope);
    if (!identify(heap, shared, &now) || !is_same(&now, identity) || scope_now.name != scope.name ||
        scope_now.inferred_name != scope.inferred_name ||
        v8_field(heap, identity->script, SCRIPT_NAME) != script_name ||
        !v8_has_been_alive(&functions->liveness, heap, identity->script, identity->literal_id,
                           shared))
        return false;

    struct catalog *catalog = heap->names.catalog;
    function_ret->call =
        (struct profile_frame){catalog_intern(catalog, name ? name : "(anonymous)"),
                               catalog_intern(catalog, file), line, false};
    function_ret->location = frame_names_add(&heap->names, PROFILE_NONE, &function_ret->call, 1);
    return true;
}

bool v8_functions_name(struct v8_functions *functions, const struct v8_heap *heap, uint64_t shared,
                       uint64_t bytecode, struct v8_function *function_ret)
{
    struct identity identity;
    if (!bytecode || !identify(heap, shared, &identity) || identity.bytecode != bytecode)
        return false;
    if (functions->named.count == MAX_FUNCTIONS)
        v8_functions_free(functions);
    uint64_t index;
    if (!int_map_get(&functions->by_address, shared, &index)) {
        index = functions->named.count;
        VEC_PUSH(&functions->named, (struct v8_named_function){0});
        int_map_put(&functions->by_address, shared, index);
    }
    struct v8_named_function *named = &functions->named.items[index];
    /* A source cannot be read while the collector is moving it, so a line may yet be found. */
    if (!is_same(&named->identity, &identity) || heap->snapshot_ns < named->alive_since_ns ||
        (named->function.call.line == PROFILE_UNKNOWN && named->attempts < MAX_ATTEMPTS)) {
        named->attempts = is_same(&named->identity, &identity) ? named->attempts + 1 : 1;
        if (!describe(functions, heap, shared, &identity, &named->function))
            return false;
        named->identity = identity;
        named->alive_since_ns = heap->snapshot_ns;
    }
    *function_ret = named->function;
    return true;
}

void v8_functions_free(struct v8_functions *functions)
{
    VEC_FREE(&functions->named);
    int_map_free(&functions->by_address);
    v8_lines_free(&functions->lines);
}
