/*
 * Where the runtime keeps what moves between versions or machines. Offsets that are the same in
 * all 64-bit builds of the versions that we read are in the files that use them.
 */
#pragma once

#include "runtime/reader.h"

struct dotnet_layout {
    unsigned version;

    /* The addresses of variables. */
    uint64_t code_map, thread_store, suspending_thread, object_type, string_type;

    /* Offsets, each in the structure that its first word names. */
    uint64_t store_first_link;
    uint64_t thread_link, thread_state, thread_os_id, thread_handle;
    uint64_t module_assembly, module_precompiled;
    uint64_t image_loaded;
    uint64_t precompiled_methods;
    uint64_t dynamic_name;
    uint64_t type_row, type_row_bytes;
};

/** Fails for an unknown version, and until the runtime has started. Sets the context's version. */
struct error *dotnet_layout_read(struct reader_context *context, struct dotnet_layout *layout);
