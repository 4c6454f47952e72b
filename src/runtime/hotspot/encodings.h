/* The compact forms in which HotSpot keeps lines, inlined calls, fields and names. */
#pragma once

#include "runtime/frame_names.h"
#include "util/bytes.h"

/** Numbers of one to five bytes, in what HotSpot calls UNSIGNED5. */
struct hotspot_stream {
    struct bytes bytes;
    bool avoids_zero; /* from Java 20 each byte is one higher */
};

uint32_t hotspot_stream_number(struct hotspot_stream *stream);

/** The line of the bytecode at @bci, from a method's line table; or PROFILE_UNKNOWN. */
int64_t hotspot_stream_line(struct hotspot_stream *stream, uint32_t bci);

/** One of the calls that are in progress at some point of compiled code. */
struct hotspot_scope {
    uint32_t caller; /* the offset of that scope, or 0 */
    uint32_t method; /* its place in the code's metadata, from 1 */
    uint32_t bci;    /* the index of the bytecode */
};

#define HOTSPOT_MAX_SCOPE_BYTES 15

struct hotspot_scope hotspot_stream_scope(struct hotspot_stream *stream);

struct hotspot_java_field {
    uint32_t name; /* its index in the constant pool */
    uint32_t offset;
    bool is_static;
};

/** The next field of a class, as Java 21 and later list them. */
struct hotspot_java_field hotspot_stream_field(struct hotspot_stream *stream);

/** Likewise for earlier versions. */
struct hotspot_java_field hotspot_array_field(struct bytes *bytes);

/** As UTF-8, which the caller frees, a name in Java's modified UTF-8. NULL if it cannot be one. */
char *hotspot_decode_name(const void *name, size_t size);

/** Turn the virtual machine's name for a class into Java's, less the address of a hidden one. */
void hotspot_tidy_class_name(char *name);
