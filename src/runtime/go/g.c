#include "runtime/go/g.h"

#define MAX_G_BYTES 2048
#define MAX_FIELDS 256
#define MAX_NAME_BYTES 32

#define KIND_MASK 0x1f
#define KIND_STRUCT 25
#define STATUS_SCAN_BIT 0x1000 /* the collector is reading its stack */

/** As internal/abi lays out StructType and StructField. */
struct struct_type {
    uint64_t size, pointer_bytes;
    uint8_t hash_and_alignment[7], kind;
    uint64_t equal, pointer_map, names, package;
    uint64_t fields, field_count;
};

struct struct_field {
    uint64_t name, type, offset;
};

#define FROM_END UINT8_MAX /* as an offset: the last word but one */

/** Where a member of `struct go_g` comes from. */
struct wanted_field {
    size_t member;
    const char *name;
    uint8_t offset, size; /* within that field; the runtime's assembly code relies on these */
};

static const struct wanted_field wanted[GO_G_FIELD_COUNT] = {
    {offsetof(struct go_g, stack_start), "stack", 0, 8},
    {offsetof(struct go_g, stack_end), "stack", 8, 8},
    {offsetof(struct go_g, sp), "sched", 0, 8},
    {offsetof(struct go_g, pc), "sched", 8, 8},
    {offsetof(struct go_g, self), "sched", 16, 8},
    {offsetof(struct go_g, syscall_sp), "syscallsp", 0, 8},
    {offsetof(struct go_g, syscall_pc), "syscallpc", 0, 8},
    {offsetof(struct go_g, outermost_sp), "stktopsp", 0, 8},
    {offsetof(struct go_g, status), "atomicstatus", 0, 4},
    {offsetof(struct go_g, wait_reason), "waitreason", 0, 1},
    {offsetof(struct go_g, id), "goid", 0, 8},
    {offsetof(struct go_g, created_at), "gopc", 0, 8},
    {offsetof(struct go_g, start_pc), "startpc", 0, 8},
    {offsetof(struct go_g, turns), "trackingSeq", 0, 1},
    {offsetof(struct go_g, waiting_since_ns), "waitsince", 0, 8},
    {offsetof(struct go_g, link), "sched", FROM_END, 8},
};

/** A name is a byte of flags, its length and its text. A long one is none of ours. */
static bool read_name(const struct go_target *target, uint64_t address, char name[MAX_NAME_BYTES])
{
    uint8_t header[2];
    if (!go_target_read(target, address, header, sizeof(header)) || header[1] >= MAX_NAME_BYTES)
        return false;
    name[header[1]] = '\0';
    return go_target_read(target, address + sizeof(header), name, header[1]);
}

/** The start of a type's descriptor is its size. */
static uint64_t offset_within(const struct go_target *target, const struct wanted_field *field,
                              uint64_t type)
{
    uint64_t size;
    if (field->offset != FROM_END)
        return field->offset;
    return go_target_read(target, type, &size, sizeof(size)) ? size - 2 * sizeof(uint64_t)
                                                             : UINT64_MAX;
}

/** Returns a bit for each wanted field that lies in the one called @name, of @type and at @offset.
 */
static uint32_t place_field(const struct go_target *target, struct go_g_layout *layout,
                            const char *name, uint64_t type, uint64_t offset)
{
    uint32_t placed = 0;
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        if (strcmp(wanted[i].name, name) != 0)
            continue;
        uint64_t within = offset_within(target, &wanted[i], type), length = within + wanted[i].size;
        if (within > UINT8_MAX || offset > MAX_G_BYTES - length)
            continue;
        layout->offsets[i] = offset + within;
        layout->size = MAX(layout->size, offset + length);
        placed |= 1U << i;
    }
    return placed;
}

bool go_g_read_layout(const struct go_target *target, uint64_t address,
                      struct go_g_layout *layout_ret)
{
    struct struct_type type;
    struct struct_field fields[MAX_FIELDS];
    if (!go_target_read(target, address, &type, sizeof(type)) ||
        (type.kind & KIND_MASK) != KIND_STRUCT || type.field_count < 2 ||
        type.field_count > MAX_FIELDS ||
        !go_target_read(target, type.fields, fields, type.field_count * sizeof(*fields)))
        return false;

    /* The second field is at 16 in every release. Go 1.18 keeps a flag below each offset. */
    unsigned shift = fields[1].offset == 2 * 16;
    uint32_t placed = 0;
    *layout_ret = (struct go_g_layout){0};
    for (size_t i = 0; i < type.field_count; i++) {
        char name[MAX_NAME_BYTES];
        if (read_name(target, fields[i].name, name))
            placed |=
                place_field(target, layout_ret, name, fields[i].type, fields[i].offset >> shift);
    }
    return placed == (1U << ARRAY_SIZE(wanted)) - 1 && layout_ret->size <= type.size;
}

bool go_g_read(const struct go_target *target, const struct go_g_layout *layout, uint64_t address,
               struct go_g *g_ret)
{
    uint8_t bytes[MAX_G_BYTES];
    if (!go_target_read(target, address, bytes, layout->size))
        return false;
    *g_ret = (struct go_g){0};
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        memcpy((char *)g_ret + wanted[i].member, bytes + layout->offsets[i], wanted[i].size);
    g_ret->status &= ~(uint64_t)STATUS_SCAN_BIT;
    /* A record is listed, as dead, before it first points to itself. */
    return g_ret->self == address || g_ret->status == GO_DEAD;
}
