#include "runtime/dotnet/metadata.h"

#include "util/cleanup.h"
#include "util/vec.h"

#define MODULE_NAME 2
#define METHOD_NAME 8
#define TYPE_FLAGS 0
#define TYPE_NAME 4 /* and then its namespace. The row ends with its first method */
#define VISIBILITY_MASK 7
#define FIRST_NESTED_VISIBILITY 2

#define MAX_NESTING 32
#define MAX_NAME_BYTES 4096
#define NAME_PIECE_BYTES 64

/** After a failure the text is worthless. */
struct naming {
    const struct dotnet_metadata *metadata;
    VEC(char) text;
    bool failed;
};

static uint32_t cell(struct naming *naming, const struct dotnet_table *table, uint32_t row,
                     uint32_t column, size_t size)
{
    uint32_t value = 0;
    uint64_t offset = table->start + (uint64_t)(row - 1) * table->row_bytes + column;
    naming->failed |= row - 1 >= table->rows ||
                      !dotnet_image_read(&naming->metadata->image, offset, &value, size);
    return value;
}

/** Append the string that a cell leads to, after a dot unless it is the first or empty. */
static void append(struct naming *naming, const struct dotnet_table *table, uint32_t row,
                   uint32_t column)
{
    const struct dotnet_metadata *metadata = naming->metadata;
    uint64_t first = cell(naming, table, row, column, metadata->string_bytes);
    for (uint64_t at = first; at < metadata->strings_size && naming->text.count < MAX_NAME_BYTES;) {
        char piece[NAME_PIECE_BYTES];
        size_t size = MIN(sizeof(piece), metadata->strings_size - at);
        if (!dotnet_image_read(&metadata->image, metadata->strings + at, piece, size))
            break;
        size_t length = strnlen(piece, size);
        if (at == first && length && naming->text.count)
            VEC_PUSH(&naming->text, '.');
        VEC_APPEND(&naming->text, piece, length);
        if (length < size)
            return;
        at += size;
    }
    naming->failed = true;
}

static char *finish(struct naming *naming)
{
    AUTO_FREE char *text = naming->text.items;
    return naming->failed || !naming->text.count ? NULL : mem_strndup(text, naming->text.count);
}

/** The type that @type is nested in, or 0. */
static uint32_t enclosing_type(struct naming *naming, uint32_t type)
{
    const struct dotnet_metadata *metadata = naming->metadata;
    if ((cell(naming, &metadata->types, type, TYPE_FLAGS, 1) & VISIBILITY_MASK) <
        FIRST_NESTED_VISIBILITY)
        return 0;
    const struct dotnet_table *table = &metadata->nestings;
    for (uint32_t low = 0, high = table->rows; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t nested = cell(naming, table, middle + 1, 0, metadata->type_bytes);
        if (nested == type)
            return cell(naming, table, middle + 1, metadata->type_bytes, metadata->type_bytes);
        if (nested < type)
            low = middle + 1;
        else
            high = middle;
    }
    naming->failed = true;
    return 0;
}

static void append_type(struct naming *naming, uint32_t type)
{
    const struct dotnet_metadata *metadata = naming->metadata;
    uint32_t chain[MAX_NESTING];
    size_t depth = 0;
    for (; type && depth < MAX_NESTING; type = enclosing_type(naming, type))
        chain[depth++] = type;
    naming->failed |= type != 0;
    while (depth--) {
        append(naming, &metadata->types, chain[depth], TYPE_NAME + metadata->string_bytes);
        append(naming, &metadata->types, chain[depth], TYPE_NAME);
    }
}

static uint32_t first_method(struct naming *naming, uint32_t type)
{
    const struct dotnet_metadata *metadata = naming->metadata;
    return cell(naming, &metadata->types, type, metadata->types.row_bytes - metadata->method_bytes,
                metadata->method_bytes);
}

char *dotnet_metadata_method_name(const struct dotnet_metadata *metadata, uint32_t type,
                                  uint32_t method)
{
    struct naming naming = {.metadata = metadata};
    if (method < first_method(&naming, type) ||
        (type < metadata->types.rows && method >= first_method(&naming, type + 1)))
        return NULL;
    append_type(&naming, type);
    append(&naming, &metadata->methods, method, METHOD_NAME);
    return finish(&naming);
}

char *dotnet_metadata_module_name(const struct dotnet_metadata *metadata)
{
    struct naming naming = {.metadata = metadata};
    append(&naming, &metadata->modules, 1, MODULE_NAME);
    return finish(&naming);
}
