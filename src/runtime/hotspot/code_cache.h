/*
 * All code that HotSpot makes is in blobs, which lie in a few heaps. A heap is cut into segments,
 * and its map has a byte for each, which tells how many to go back towards the start of the block.
 */
#pragma once

#include "runtime/hotspot/layout.h"

#define HOTSPOT_MAX_CODE_HEAPS 8
#define HOTSPOT_BLOB_NAME_BYTES 64

struct hotspot_code_cache {
    const struct hotspot_vm *vm;
    struct hotspot_code_heap {
        uint64_t start, end, map;
        unsigned segment_shift;
    } heaps[HOTSPOT_MAX_CODE_HEAPS];
    size_t heap_count;
};

enum hotspot_blob_kind {
    HOTSPOT_STUB,
    HOTSPOT_COMPILED,       /* a Java method: what HotSpot calls an nmethod */
    HOTSPOT_NATIVE_WRAPPER, /* the nmethod through which compiled code calls a native method */
    HOTSPOT_ADAPTERS,       /* between the conventions of interpreted and compiled calls */
    HOTSPOT_DEOPTIMIZER,    /* turns a compiled frame into interpreted ones */
    HOTSPOT_THROWER,        /* takes an exception from frame to frame */
    HOTSPOT_THAWER,         /* brings the frames of a virtual thread back from the heap */
};

struct hotspot_blob {
    uint64_t address;
    uint64_t code, code_end;
    uint64_t stamp;       /* tells it from any other that has its address later */
    uint32_t frame_bytes; /* with the return address; 0 if that is not on record */
    enum hotspot_blob_kind kind;
};

/** Fails until the heaps are there. */
struct error *hotspot_code_cache_start(struct hotspot_code_cache *cache,
                                       const struct hotspot_vm *vm);

/** Reads nothing. */
bool hotspot_code_cache_holds(const struct hotspot_code_cache *cache, uint64_t address);

/** Find the blob whose code has @address. False if there is none, as when it has been freed. */
bool hotspot_blob_at(const struct hotspot_code_cache *cache, uint64_t address,
                     struct hotspot_blob *blob_ret, char name_ret[static HOTSPOT_BLOB_NAME_BYTES]);

bool hotspot_blob_is_still_there(const struct hotspot_vm *vm, const struct hotspot_blob *blob);

static inline bool hotspot_blob_is_method(const struct hotspot_blob *blob)
{
    return blob->kind == HOTSPOT_COMPILED || blob->kind == HOTSPOT_NATIVE_WRAPPER;
}

/** Reads the code of a blob, and nothing outside it. Set the first two fields. */
struct hotspot_code {
    struct remote *remote;
    const struct hotspot_blob *blob;
};

/** For a struct code_reader, whose source is the above. */
size_t hotspot_code_read(void *opaque, uint64_t address, void *buffer, size_t size);

/** False unless a valid instruction of the blob starts at @address. */
bool hotspot_code_describe(struct hotspot_code *code, uint64_t address,
                           struct code_instruction *instruction_ret);
