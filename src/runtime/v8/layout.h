/* Where one release of V8 keeps the fields that we read. Offsets are in bytes. */
#pragma once

#include "runtime/reader.h"

/** What differs between releases. */
struct v8_release {
    int major, minor, node;

    /** Where a page of the heap, or else the metadata that it points to, says whose it is. */
    bool page_has_metadata;
    uint8_t page_heap;

    uint8_t function_shared;
    uint8_t shared_scope, shared_script, shared_literal_id;
    bool scope_starts_with_position;

    /** Before V8 11 the Code object itself was the header of its instructions. */
    bool code_is_header;
    uint8_t header_bytes;
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t baseline_kind; /* Maglev's and TurboFan's are the next two */

    /* Indexes into optimized code's deoptimization data. */
    uint8_t deopt_literals, deopt_bytecodes, deopt_shared;
    bool literals_wrap_bytecode;
    bool has_known_translations; /* those that maglev.h reads */
};

/** Instance types, whose numbers also depend on how V8 was configured. */
struct v8_types {
    int32_t bytecode, code, debug_info, feedback, interpreter_data, scope, script, shared,
        weak_list;
};

struct v8_layout {
    struct v8_release release;
    struct v8_types types;
};

/** Also fills in the version of @context. */
struct error *v8_layout_read(struct reader_context *context, struct v8_layout *layout_ret);
