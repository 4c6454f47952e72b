/*
 * Names frames by their code objects. One that has just run may be freed and its address reused
 * before we look, so the start of each, of its name and of its file is copied during the stop.
 */
#pragma once

#include "runtime/python/objects.h"
#include "sample/list_objects.h"

/** A frame as that list keeps it. The order is that of `enum list_word`, after the address. */
struct python_frame {
    uint64_t address, back, code, position, flags;
};

/** The list that asks for a thread's frames and those copies, less where it begins. */
struct plan_list python_codes_list(const struct python_layout *layout);

/** Set the first two fields; the rest start zeroed. */
struct python_codes {
    struct python_heap heap;
    const struct frame_names *names;

    struct list_objects objects, strings; /* of the present snapshot */
    VEC(struct python_code) known;
    struct int_map by_contents; /* positions in `known` */
    struct int_map locations;   /* by such a position and an offset in the bytecode */
    size_t table_bytes;
};

void python_codes_free(struct python_codes *codes);

/** Call for each snapshot before the next function. */
void python_codes_begin(struct python_codes *codes, const struct snapshot *snapshot);

/** The location of @frame, which is the unknown one if its code makes no sense. */
uint32_t python_codes_locate(struct python_codes *codes, const struct python_frame *frame);
