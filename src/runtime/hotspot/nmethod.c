#include "runtime/hotspot/nmethod.h"

#define MAX_SECTION_BYTES (64 * MIB)

struct sections {
    uint64_t points, points_end, scopes, scopes_end, metadata, metadata_end;
};

/** Until Java 21 they follow the code. */
static struct sections sections_in_blob(const struct hotspot_vm *vm, uint64_t at)
{
    uint64_t scopes = hotspot_has(vm, HOTSPOT_NMETHOD_SCOPES)
                          ? hotspot_word(vm, at, HOTSPOT_NMETHOD_SCOPES)
                          : at + hotspot_int(vm, at, HOTSPOT_NMETHOD_SCOPES_OFFSET);
    uint64_t points = at + hotspot_int(vm, at, HOTSPOT_NMETHOD_POINTS_OFFSET);
    return (struct sections){
        .points = points,
        .points_end = at + hotspot_int(vm, at, HOTSPOT_NMETHOD_DEPENDENCIES_OFFSET),
        .scopes = scopes,
        .scopes_end = points,
        .metadata = at + hotspot_int(vm, at, HOTSPOT_NMETHOD_METADATA_OFFSET),
        .metadata_end = scopes,
    };
}

static struct sections sections_apart(const struct hotspot_vm *vm, uint64_t at)
{
    uint64_t fixed = hotspot_word(vm, at, HOTSPOT_NMETHOD_IMMUTABLE);
    uint64_t changing = hotspot_word(vm, at, HOTSPOT_BLOB_MUTABLE);
    uint64_t scopes = fixed + hotspot_int(vm, at, HOTSPOT_NMETHOD_SCOPES_OFFSET);
    return (struct sections){
        .points = fixed + hotspot_int(vm, at, HOTSPOT_NMETHOD_POINTS_OFFSET),
        .points_end = scopes,
        .scopes = scopes,
        .scopes_end = fixed + hotspot_int(vm, at, HOTSPOT_NMETHOD_IMMUTABLE_SIZE),
        .metadata = changing + hotspot_int(vm, at, HOTSPOT_BLOB_RELOCATION_SIZE),
        .metadata_end = changing + hotspot_int(vm, at, HOTSPOT_BLOB_MUTABLE_SIZE),
    };
}

bool hotspot_nmethod_read(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
                          struct hotspot_nmethod *nmethod_ret)
{
    uint64_t at = blob->address;
    vm->remote->failed = false;
    struct sections found = {0};
    if (blob->kind == HOTSPOT_COMPILED)
        found = hotspot_has(vm, HOTSPOT_NMETHOD_IMMUTABLE) ? sections_apart(vm, at)
                                                           : sections_in_blob(vm, at);
    uint64_t points_size = found.points_end - found.points;
    uint64_t scopes_size = found.scopes_end - found.scopes;
    uint64_t metadata_size = found.metadata_end - found.metadata;
    *nmethod_ret = (struct hotspot_nmethod){
        .vm = vm,
        .blob = *blob,
        .method = hotspot_word(vm, at, HOTSPOT_NMETHOD_METHOD),
        .compile_id = hotspot_int(vm, at, HOTSPOT_NMETHOD_ID),
        .stubs = at + hotspot_int(vm, at, HOTSPOT_NMETHOD_STUBS_OFFSET),
        .points = found.points,
        .scopes = found.scopes,
        .metadata = found.metadata,
        .point_count = points_size / vm->fields[HOTSPOT_POINT_BYTES],
        .scopes_size = scopes_size,
        .metadata_count = metadata_size / sizeof(uint64_t),
    };
    return !vm->remote->failed &&
           MAX(points_size, MAX(scopes_size, metadata_size)) <= MAX_SECTION_BYTES;
}

static uint64_t handler(const struct hotspot_nmethod *nmethod, enum hotspot_field pointer,
                        enum hotspot_field offset)
{
    const struct hotspot_vm *vm = nmethod->vm;
    uint64_t at = nmethod->blob.address;
    return hotspot_has(vm, pointer) ? hotspot_word(vm, at, pointer)
                                    : at + hotspot_int(vm, at, offset);
}

bool hotspot_nmethod_is_deopt(const struct hotspot_nmethod *nmethod, uint64_t pc,
                              int32_t *offset_ret)
{
    *offset_ret = hotspot_int(nmethod->vm, nmethod->blob.address, HOTSPOT_NMETHOD_ORIGINAL_PC);
    return pc == handler(nmethod, HOTSPOT_NMETHOD_DEOPT, HOTSPOT_NMETHOD_DEOPT_OFFSET) ||
           pc ==
               handler(nmethod, HOTSPOT_NMETHOD_HANDLE_DEOPT, HOTSPOT_NMETHOD_HANDLE_DEOPT_OFFSET);
}

static int32_t point_field(const struct hotspot_nmethod *nmethod, uint32_t index,
                           enum hotspot_field field)
{
    const struct hotspot_vm *vm = nmethod->vm;
    return hotspot_int(vm, nmethod->points + index * vm->fields[HOTSPOT_POINT_BYTES], field);
}

uint64_t hotspot_point_pc(const struct hotspot_nmethod *nmethod, uint32_t index)
{
    return index < nmethod->point_count
               ? nmethod->blob.code + point_field(nmethod, index, HOTSPOT_POINT_PC)
               : UINT64_MAX;
}

uint32_t hotspot_point_from(const struct hotspot_nmethod *nmethod, uint64_t pc)
{
    uint32_t low = 0, high = nmethod->point_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (hotspot_point_pc(nmethod, middle) < pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool read_scope(const struct hotspot_nmethod *nmethod, uint32_t offset,
                       struct hotspot_scope *scope_ret)
{
    uint8_t bytes[HOTSPOT_MAX_SCOPE_BYTES];
    if (offset >= nmethod->scopes_size)
        return false;
    size_t size = MIN(sizeof(bytes), nmethod->scopes_size - offset);
    remote_read(nmethod->vm->remote, nmethod->scopes + offset, bytes, size);
    struct hotspot_stream stream = hotspot_stream_of(nmethod->vm, bytes, size);
    *scope_ret = hotspot_stream_scope(&stream);
    return !stream.bytes.overrun && scope_ret->method - 1 < nmethod->metadata_count;
}

bool hotspot_point_chain(const struct hotspot_nmethod *nmethod, uint32_t index,
                         struct hotspot_chain *chain_ret)
{
    if (index >= nmethod->point_count)
        return false;
    struct hotspot_link *end = chain_ret->links + HOTSPOT_MAX_INLINED, *first = end;
    struct hotspot_scope scope = {.caller = point_field(nmethod, index, HOTSPOT_POINT_SCOPE)};
    while (scope.caller) {
        if (first == chain_ret->links || !read_scope(nmethod, scope.caller, &scope))
            return false;
        uint64_t slot = nmethod->metadata + (scope.method - 1) * sizeof(uint64_t);
        *--first = (struct hotspot_link){remote_word(nmethod->vm->remote, slot), scope.bci};
    }
    chain_ret->count = end - first;
    memmove(chain_ret->links, first, chain_ret->count * sizeof(*first));
    return chain_ret->count && chain_ret->links[0].method == nmethod->method;
}
