#include "runtime/dotnet/methods.h"

#include "profile/unknown.h"
#include "runtime/dotnet/metadata.h"
#include "util/text.h"

/* MethodDescs come in chunks, and each holds the low bits of its row in the metadata. */
#define METHOD_ALIGNMENT 8
#define METHOD_KIND_MASK 7
#define METHOD_KIND_DYNAMIC 7
#define ROW_PART_BITS 12
#define ROW_PART_MASK ((1U << ROW_PART_BITS) - 1)

#define TYPE_MODULE 24
#define ASSEMBLY_IMAGE 8
#define PLACEMENT_MAPPED 1

#define PATH_ENCODING_MASK 7
#define PATH_UTF16 4

#define MAX_DYNAMIC_NAME_BYTES 1024
#define IL_STUB_PREFIX "IL_STUB_"

struct method {
    uint16_t low_row;
    uint8_t place_in_chunk, unused;
    uint16_t slot, flags;
};

struct chunk {
    uint64_t type, next;
    uint8_t size, count;
    uint16_t high_row;
};

/** A PEImageLayout. */
struct placement {
    uint64_t virtual_table, base;
    uint32_t size, flags;
};

/** The string with which a PEImage starts. Its size includes the terminator. */
struct path {
    uint32_t size, capacity, flags, padding;
    uint64_t text;
};

static size_t read_memory(void *remote, uint64_t address, void *buffer, size_t size)
{
    return remote_read(remote, address, buffer, size) ? size : 0;
}

struct code_reader dotnet_memory(struct remote *remote)
{
    return (struct code_reader){read_memory, remote};
}

/** The PEImage of @module. One that Reflection.Emit has made has none. */
static uint64_t file_of(struct remote *remote, const struct dotnet_layout *layout, uint64_t module)
{
    return remote_word(remote,
                       remote_word(remote, module + layout->module_assembly) + ASSEMBLY_IMAGE);
}

static bool open_metadata(struct remote *remote, const struct dotnet_layout *layout, uint64_t file,
                          struct dotnet_metadata *metadata_ret)
{
    struct placement placement;
    remote_read(remote, remote_word(remote, file + layout->image_loaded), &placement,
                sizeof(placement));
    struct dotnet_image image = {dotnet_memory(remote), placement.base, placement.size,
                                 placement.flags & PLACEMENT_MAPPED};
    /* That is the size of the file, and sections lie further apart once they are mapped. */
    if (image.is_mapped)
        image.size = UINT32_MAX;
    return dotnet_metadata_open(&image, metadata_ret);
}

/** NULL for an assembly that was loaded from bytes. */
static char *read_path(struct remote *remote, uint64_t file)
{
    struct path path;
    remote_read(remote, file, &path, sizeof(path));
    bool is_wide = (path.flags & PATH_ENCODING_MASK) == PATH_UTF16;
    if (path.size <= sizeof(uint16_t))
        return NULL;
    return is_wide ? remote_text(remote, path.text, path.size / 2 - 1, sizeof(uint16_t))
                   : remote_copy(remote, path.text, path.size, REMOTE_MAX_TEXT_UNITS);
}

static uint32_t add_method(const struct reader_context *context, uint32_t module, const char *name)
{
    return frame_names_add(&context->names, module,
                           &(struct profile_frame){name, .line = PROFILE_UNKNOWN}, 1);
}

static uint32_t locate_dynamic(const struct reader_context *context, uint64_t name_field)
{
    char name[MAX_DYNAMIC_NAME_BYTES];
    struct remote *remote = context->remote;
    if (!remote_string(remote, remote_word(remote, name_field), name, sizeof(name)) || !*name)
        return PROFILE_NONE;
    return text_starts_with(name, IL_STUB_PREFIX) ? frame_names_machinery(&context->names, name)
                                                  : add_method(context, PROFILE_NONE, name);
}

uint32_t dotnet_method_locate(const struct reader_context *context,
                              const struct dotnet_layout *layout, uint64_t method)
{
    struct remote *remote = context->remote;
    struct method record;
    struct chunk chunk;
    remote->failed = false;
    remote_read(remote, method, &record, sizeof(record));
    if ((record.flags & METHOD_KIND_MASK) == METHOD_KIND_DYNAMIC)
        return locate_dynamic(context, method + layout->dynamic_name);
    remote_read(remote, method - (uint64_t)record.place_in_chunk * METHOD_ALIGNMENT - sizeof(chunk),
                &chunk, sizeof(chunk));

    struct dotnet_metadata metadata;
    uint64_t file = file_of(remote, layout, remote_word(remote, chunk.type + TYPE_MODULE));
    if (!open_metadata(remote, layout, file, &metadata))
        return PROFILE_NONE;
    AUTO_FREE char *name = dotnet_metadata_method_name(
        &metadata, remote_unsigned(remote, chunk.type + layout->type_row, layout->type_row_bytes),
        (chunk.high_row & ROW_PART_MASK) << ROW_PART_BITS | (record.low_row & ROW_PART_MASK));
    AUTO_FREE char *path = read_path(remote, file);
    if (!path)
        path = dotnet_metadata_module_name(&metadata);
    if (!name || !path || remote->failed)
        return PROFILE_NONE;
    return add_method(context, frame_names_module(&context->names, path), name);
}

uint64_t dotnet_core_module(struct remote *remote, const struct dotnet_layout *layout)
{
    uint64_t module = remote_word(remote, remote_word(remote, layout->object_type) + TYPE_MODULE);
    struct dotnet_metadata metadata;
    if (!open_metadata(remote, layout, file_of(remote, layout, module), &metadata))
        return 0;
    AUTO_FREE char *name = dotnet_metadata_module_name(&metadata);
    return name && strcmp(name, "System.Private.CoreLib.dll") == 0 ? module : 0;
}
