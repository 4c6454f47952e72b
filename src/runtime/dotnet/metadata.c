/* Finding the tables: through the PE file's headers, and past all the tables before them. */
#include "runtime/dotnet/metadata.h"

#include <string.h>

#include "util/macros.h"

#define DOS_SIGNATURE 0x5a4d
#define DOS_PE_HEADER 0x3c
#define PE_SECTION_COUNT 6
#define PE_OPTIONAL_SIZE 20
#define PE_OPTIONAL 24
#define OPTIONAL_64_BIT 0x20b
#define OPTIONAL_CLI_HEADER_32 208
#define OPTIONAL_CLI_HEADER_64 224
#define MAX_SECTIONS 96
#define CLI_METADATA 8

#define ROOT_SIGNATURE 0x424a5342
#define ROOT_VERSION_SIZE 12
#define ROOT_VERSION 16
#define MAX_STREAMS 16
#define MAX_STREAM_NAME 32

#define WIDE_STRINGS 1
#define WIDE_GUIDS 2
#define WIDE_BLOBS 4
#define HAS_EXTRA_WORD 0x40
#define TABLE_COUNT 64

struct pe_section {
    char name[8];
    uint32_t size, address, file_size, file_offset, unused[4];
};

struct tables_header {
    uint32_t reserved;
    uint8_t major, minor, heaps, padding;
    uint64_t present, sorted;
};

/* clang-format off */
enum table {
    MODULE, TYPE_REF, TYPE, FIELD_PTR, FIELD, METHOD_PTR, METHOD, PARAM_PTR, PARAM, INTERFACE_IMPL,
    MEMBER_REF, CONSTANT, ATTRIBUTE, FIELD_MARSHAL, SECURITY, CLASS_LAYOUT, FIELD_LAYOUT, SIGNATURE,
    EVENT_MAP, EVENT_PTR, EVENT, PROPERTY_MAP, PROPERTY_PTR, PROPERTY, SEMANTICS, METHOD_IMPL,
    MODULE_REF, TYPE_SPEC, IMPL_MAP, FIELD_RVA, EDIT_LOG, EDIT_MAP, ASSEMBLY, ASSEMBLY_CPU,
    ASSEMBLY_OS, ASSEMBLY_REF, REF_CPU, REF_OS, FILE_REF, EXPORTED_TYPE, RESOURCE, NESTING,
    GENERIC_PARAM, METHOD_SPEC, CONSTRAINT,
};
/* clang-format on */

/* An index is the set of the tables that it can lead to, and how many of its bits say to which. */
#define TAG_SHIFT 56
#define TO(table) (UINT64_C(1) << (table))
#define TAG(bits) ((uint64_t)(bits) << TAG_SHIFT)
#define ANY_TYPE (TAG(2) | TO(TYPE) | TO(TYPE_REF) | TO(TYPE_SPEC))
#define ANY_METHOD (TAG(1) | TO(METHOD) | TO(MEMBER_REF))
#define ANY_FILE (TAG(2) | TO(FILE_REF) | TO(ASSEMBLY_REF) | TO(EXPORTED_TYPE))
#define ANY_SCOPE (TAG(2) | TO(MODULE) | TO(MODULE_REF) | TO(ASSEMBLY_REF) | TO(TYPE_REF))
#define ANY_PARENT (TAG(3) | TO(TYPE) | TO(TYPE_REF) | TO(MODULE_REF) | TO(METHOD) | TO(TYPE_SPEC))
#define ANYTHING                                                                                   \
    (TAG(5) | TO(METHOD) | TO(FIELD) | TO(TYPE_REF) | TO(TYPE) | TO(PARAM) | TO(INTERFACE_IMPL) |  \
     TO(MEMBER_REF) | TO(MODULE) | TO(SECURITY) | TO(PROPERTY) | TO(EVENT) | TO(SIGNATURE) |       \
     TO(MODULE_REF) | TO(TYPE_SPEC) | TO(ASSEMBLY) | TO(ASSEMBLY_REF) | TO(FILE_REF) |             \
     TO(EXPORTED_TYPE) | TO(RESOURCE) | TO(GENERIC_PARAM) | TO(CONSTRAINT) | TO(METHOD_SPEC))

/** What a row is made of, in no order. */
static const struct row {
    uint8_t fixed_bytes, strings, blobs, guids;
    uint64_t indexes[3];
} rows[NESTING + 1] = {
    [MODULE] = {2, 1, 0, 3, {0}},
    [TYPE_REF] = {0, 2, 0, 0, {ANY_SCOPE}},
    [TYPE] = {4, 2, 0, 0, {ANY_TYPE, TO(FIELD), TO(METHOD)}},
    [FIELD_PTR] = {0, 0, 0, 0, {TO(FIELD)}},
    [FIELD] = {2, 1, 1, 0, {0}},
    [METHOD_PTR] = {0, 0, 0, 0, {TO(METHOD)}},
    [METHOD] = {8, 1, 1, 0, {TO(PARAM)}},
    [PARAM_PTR] = {0, 0, 0, 0, {TO(PARAM)}},
    [PARAM] = {4, 1, 0, 0, {0}},
    [INTERFACE_IMPL] = {0, 0, 0, 0, {TO(TYPE), ANY_TYPE}},
    [MEMBER_REF] = {0, 1, 1, 0, {ANY_PARENT}},
    [CONSTANT] = {2, 0, 1, 0, {TAG(2) | TO(FIELD) | TO(PARAM) | TO(PROPERTY)}},
    [ATTRIBUTE] = {0, 0, 1, 0, {ANYTHING, TAG(3) | TO(METHOD) | TO(MEMBER_REF)}},
    [FIELD_MARSHAL] = {0, 0, 1, 0, {TAG(1) | TO(FIELD) | TO(PARAM)}},
    [SECURITY] = {2, 0, 1, 0, {TAG(2) | TO(TYPE) | TO(METHOD) | TO(ASSEMBLY)}},
    [CLASS_LAYOUT] = {6, 0, 0, 0, {TO(TYPE)}},
    [FIELD_LAYOUT] = {4, 0, 0, 0, {TO(FIELD)}},
    [SIGNATURE] = {0, 0, 1, 0, {0}},
    [EVENT_MAP] = {0, 0, 0, 0, {TO(TYPE), TO(EVENT)}},
    [EVENT_PTR] = {0, 0, 0, 0, {TO(EVENT)}},
    [EVENT] = {2, 1, 0, 0, {ANY_TYPE}},
    [PROPERTY_MAP] = {0, 0, 0, 0, {TO(TYPE), TO(PROPERTY)}},
    [PROPERTY_PTR] = {0, 0, 0, 0, {TO(PROPERTY)}},
    [PROPERTY] = {2, 1, 1, 0, {0}},
    [SEMANTICS] = {2, 0, 0, 0, {TO(METHOD), TAG(1) | TO(EVENT) | TO(PROPERTY)}},
    [METHOD_IMPL] = {0, 0, 0, 0, {TO(TYPE), ANY_METHOD, ANY_METHOD}},
    [MODULE_REF] = {0, 1, 0, 0, {0}},
    [TYPE_SPEC] = {0, 0, 1, 0, {0}},
    [IMPL_MAP] = {2, 1, 0, 0, {TAG(1) | TO(FIELD) | TO(METHOD), TO(MODULE_REF)}},
    [FIELD_RVA] = {4, 0, 0, 0, {TO(FIELD)}},
    [EDIT_LOG] = {8, 0, 0, 0, {0}},
    [EDIT_MAP] = {4, 0, 0, 0, {0}},
    [ASSEMBLY] = {16, 2, 1, 0, {0}},
    [ASSEMBLY_CPU] = {4, 0, 0, 0, {0}},
    [ASSEMBLY_OS] = {12, 0, 0, 0, {0}},
    [ASSEMBLY_REF] = {12, 2, 2, 0, {0}},
    [REF_CPU] = {4, 0, 0, 0, {TO(ASSEMBLY_REF)}},
    [REF_OS] = {12, 0, 0, 0, {TO(ASSEMBLY_REF)}},
    [FILE_REF] = {4, 1, 1, 0, {0}},
    [EXPORTED_TYPE] = {8, 2, 0, 0, {ANY_FILE}},
    [RESOURCE] = {8, 1, 0, 0, {ANY_FILE}},
    [NESTING] = {0, 0, 0, 0, {TO(TYPE), TO(TYPE)}},
};

bool dotnet_image_read(const struct dotnet_image *image, uint64_t offset, void *buffer, size_t size)
{
    if (offset <= image->size && size <= image->size - offset &&
        image->memory.read(image->memory.source, image->base + offset, buffer, size) == size)
        return true;
    memset(buffer, 0, size);
    return false;
}

static uint64_t number_at(const struct dotnet_image *image, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    dotnet_image_read(image, offset, &value, size);
    return value;
}

/** Where in @image the address that is stored at @field leads, or 0. @pe is its PE header. */
static uint64_t follow(const struct dotnet_image *image, uint64_t pe, uint64_t field)
{
    uint32_t address = number_at(image, field, 4);
    if (image->is_mapped)
        return address;
    uint64_t sections = pe + PE_OPTIONAL + number_at(image, pe + PE_OPTIONAL_SIZE, 2);
    uint64_t count = number_at(image, pe + PE_SECTION_COUNT, 2);
    for (uint64_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
        struct pe_section section;
        dotnet_image_read(image, sections + i * sizeof(section), &section, sizeof(section));
        if (address - section.address < section.file_size)
            return (uint64_t)section.file_offset + (address - section.address);
    }
    return 0;
}

static uint64_t find_root(const struct dotnet_image *image)
{
    if (number_at(image, 0, 2) != DOS_SIGNATURE)
        return 0;
    uint64_t pe = number_at(image, DOS_PE_HEADER, 4), optional = pe + PE_OPTIONAL;
    bool is_64_bit = number_at(image, optional, 2) == OPTIONAL_64_BIT;
    uint64_t cli =
        follow(image, pe, optional + (is_64_bit ? OPTIONAL_CLI_HEADER_64 : OPTIONAL_CLI_HEADER_32));
    uint64_t root = follow(image, pe, cli + CLI_METADATA);
    return number_at(image, root, 4) == ROOT_SIGNATURE ? root : 0;
}

/** Note where the strings are, and return where the tables are, or 0. */
static uint64_t find_streams(struct dotnet_metadata *metadata, uint64_t root)
{
    const struct dotnet_image *image = &metadata->image;
    uint64_t at = root + ROOT_VERSION + number_at(image, root + ROOT_VERSION_SIZE, 4) + 4;
    uint64_t count = number_at(image, at - 2, 2), tables = 0;
    for (uint64_t i = 0; i < MIN(count, MAX_STREAMS); i++) {
        struct {
            uint32_t offset, size;
            char name[MAX_STREAM_NAME];
        } stream;
        dotnet_image_read(image, at, &stream, sizeof(stream));
        stream.name[MAX_STREAM_NAME - 1] = '\0';
        if (strcmp(stream.name, "#~") == 0)
            tables = root + stream.offset;
        if (strcmp(stream.name, "#Strings") == 0) {
            metadata->strings = root + stream.offset;
            metadata->strings_size = stream.size;
        }
        at += sizeof(stream) - MAX_STREAM_NAME + roundup(strlen(stream.name) + 1, 4);
    }
    return tables;
}

static uint8_t index_bytes(const uint32_t *counts, uint64_t index)
{
    for (int table = 0; table < TAG_SHIFT; table++) {
        if (index & TO(table) && counts[table] >> (16 - (index >> TAG_SHIFT)))
            return 4;
    }
    return index ? 2 : 0;
}

static uint32_t row_bytes(const struct row *row, const uint32_t *counts, uint8_t heaps)
{
    uint32_t size = row->fixed_bytes + row->strings * (heaps & WIDE_STRINGS ? 4 : 2) +
                    row->blobs * (heaps & WIDE_BLOBS ? 4 : 2) +
                    row->guids * (heaps & WIDE_GUIDS ? 4 : 2);
    for (size_t i = 0; i < ARRAY_SIZE(row->indexes); i++)
        size += index_bytes(counts, row->indexes[i]);
    return size;
}

static bool find_tables(struct dotnet_metadata *metadata, uint64_t at)
{
    struct tables_header header;
    uint32_t counts[TABLE_COUNT] = {0};
    dotnet_image_read(&metadata->image, at, &header, sizeof(header));
    at += sizeof(header);
    for (int table = 0; table < TABLE_COUNT; table++) {
        if (!(header.present & TO(table)))
            continue;
        if (!dotnet_image_read(&metadata->image, at, &counts[table], sizeof(*counts)))
            return false;
        at += sizeof(*counts);
    }
    at += header.heaps & HAS_EXTRA_WORD ? sizeof(*counts) : 0;

    struct dotnet_table tables[ARRAY_SIZE(rows)];
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        tables[i] = (struct dotnet_table){at, counts[i], row_bytes(&rows[i], counts, header.heaps)};
        at += (uint64_t)tables[i].rows * tables[i].row_bytes;
    }
    metadata->modules = tables[MODULE];
    metadata->types = tables[TYPE];
    metadata->methods = tables[METHOD];
    metadata->nestings = tables[NESTING];
    metadata->string_bytes = header.heaps & WIDE_STRINGS ? 4 : 2;
    metadata->type_bytes = index_bytes(counts, TO(TYPE));
    metadata->method_bytes = index_bytes(counts, TO(METHOD));
    return counts[MODULE] && !counts[METHOD_PTR] && at <= metadata->image.size;
}

bool dotnet_metadata_open(const struct dotnet_image *image, struct dotnet_metadata *metadata_ret)
{
    *metadata_ret = (struct dotnet_metadata){.image = *image};
    uint64_t root = find_root(image), tables = root ? find_streams(metadata_ret, root) : 0;
    return tables && metadata_ret->strings && find_tables(metadata_ret, tables);
}
