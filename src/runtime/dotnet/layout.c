#include "runtime/dotnet/layout.h"

#include <stdio.h>

#include "runtime/dotnet/binaries.h"
#include "runtime/dotnet/contract.h"
#include "runtime/dotnet/descriptor.h"

/* For x86-64. In place of each variable's address is its position in the debuggers' table. */
static const struct dotnet_layout known_layouts[] = {
    {.version = 8,
     .thread_store = 16,
     .suspending_thread = 18,
     .object_type = 40,
     .string_type = 43,
     .store_first_link = 160,
     .thread_link = 232,
     .thread_state = 8,
     .thread_os_id = 424,
     .thread_handle = 432,
     .module_assembly = 272,
     .module_precompiled = 1152,
     .image_loaded = 120,
     .precompiled_methods = 432,
     .dynamic_name = 24,
     .type_row = 10,
     .type_row_bytes = 2},
    {.version = 9,
     .thread_store = 16,
     .suspending_thread = 18,
     .object_type = 43,
     .string_type = 46,
     .store_first_link = 160,
     .thread_link = 112,
     .thread_os_id = 296,
     .thread_handle = 304,
     .module_assembly = 280,
     .module_precompiled = 984,
     .image_loaded = 120,
     .precompiled_methods = 432,
     .dynamic_name = 32,
     .type_row = 9,
     .type_row_bytes = 3},
    {.version = 10,
     .thread_store = 15,
     .suspending_thread = 17,
     .object_type = 42,
     .string_type = 45,
     .store_first_link = 88,
     .thread_link = 112,
     .thread_os_id = 296,
     .thread_handle = 304,
     .module_assembly = 216,
     .module_precompiled = 704,
     .image_loaded = 128,
     .precompiled_methods = 360,
     .dynamic_name = 32,
     .type_row = 9,
     .type_row_bytes = 3},
};

static struct error *choose_layout(struct reader_context *context, struct dotnet_layout *layout)
{
    if (!layout->version)
        layout->version = dotnet_version(context->module.module->image);
    if (!layout->version)
        return error_new(ERROR_FAILURE, "unknown build of .NET: versions 8 to 10 can be read");
    snprintf(context->version, sizeof(context->version), "%u", layout->version);
    for (size_t i = 0; i < ARRAY_SIZE(known_layouts); i++) {
        if (known_layouts[i].version == layout->version) {
            *layout = known_layouts[i];
            return NULL;
        }
    }
    return error_new(ERROR_FAILURE, "this is .NET %u, and only versions 8 to 10 can be read",
                     layout->version);
}

static struct error *find_variables(struct reader_context *context, struct dotnet_layout *layout)
{
    uint64_t table = reader_symbol(context, "g_dacTable");
    if (!table)
        return error_new(ERROR_FAILURE, "this .NET does not export its table for debuggers");
    uint64_t *variables[] = {&layout->code_map, &layout->thread_store, &layout->suspending_thread,
                             &layout->object_type, &layout->string_type};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        *variables[i] = remote_word(context->remote, table + *variables[i] * sizeof(uint64_t));
        if (*variables[i] < context->module.start || *variables[i] >= context->module.end)
            return dotnet_damaged("table for debuggers");
    }
    return NULL;
}

/** An update or another distribution's build may have moved a field, and its contract says so. */
static struct error *apply_contract(struct reader_context *context, struct dotnet_layout *layout)
{
    uint64_t address = reader_symbol(context, DOTNET_DESCRIPTOR_SYMBOL);
    if (!address)
        return NULL;
    struct dotnet_descriptor descriptor;
    AUTO_FREE char *text = NULL;
    TRY(dotnet_descriptor_read(context->remote->process, address, &descriptor, &text));
    const struct dotnet_field fields[] = {
        {"ThreadStore", "FirstThreadLink", &layout->store_first_link},
        {"Thread", "LinkNext", &layout->thread_link},
        {"Thread", "State", &layout->thread_state},
        {"Thread", "OSId", &layout->thread_os_id},
        {"Thread", "GCHandle", &layout->thread_handle},
        {"Module", "PEAssembly", &layout->module_assembly},
        {"Module", "ReadyToRunInfo", &layout->module_precompiled},
        {"PEImage", "LoadedImageLayout", &layout->image_loaded},
        {"ReadyToRunInfo", "EntryPointToMethodDescMap", &layout->precompiled_methods},
        {"DynamicMethodDesc", "MethodName", &layout->dynamic_name},
    };
    return dotnet_contract_find(text, descriptor.text_size, fields, ARRAY_SIZE(fields));
}

struct error *dotnet_layout_read(struct reader_context *context, struct dotnet_layout *layout)
{
    TRY(choose_layout(context, layout));
    TRY(find_variables(context, layout));
    return apply_contract(context, layout);
}
