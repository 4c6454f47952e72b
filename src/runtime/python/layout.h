/* Where each release of CPython keeps what we read. All are offsets in bytes, on a 64-bit machine.
 */
#pragma once

#include "runtime/reader.h"

struct python_layout {
    uint16_t minor;

    uint16_t interpreters; /* in the runtime */
    uint16_t gil;          /* in the runtime; from 3.12 a pointer to it, in an interpreter */
    uint16_t next_interpreter, threads, modules;
    uint16_t next_thread, interpreter, thread_id;
    uint16_t frame; /* the innermost: in a thread's state, but in its C frame in 3.11 and 3.12 */
    uint16_t cframe, previous_cframe; /* from 3.10 to 3.12: a record on the machine's stack */
    uint16_t back, code, position, owner, copy_index;                  /* in a frame */
    uint16_t file, name, first_line, lines, bytecode, bytecode_copies; /* in a code object */
    uint16_t shared_keys;                                              /* in a class */

    uint16_t header; /* by how much an object's is longer than usual, when free-threaded */
    uint8_t string_flags_shift;

    uint64_t runtime, code_type, string_type, dict_type; /* addresses in the process */
};

/* These do not differ between releases. To each add `header`. */
#define PYTHON_TYPE 8
#define PYTHON_LENGTH 16 /* of a string, or of bytes */
#define PYTHON_BYTES 32

/** In the GIL: its last holder, and then whether it is held. Free-threading puts a flag first. */
static inline int32_t python_gil_holder_offset(const struct python_layout *layout)
{
    return layout->header ? 16 : 8;
}

/** Work out the release, and from it the layout. Fails for one that we do not know. */
struct error *python_layout_read(struct reader_context *context, struct python_layout *layout_ret);
