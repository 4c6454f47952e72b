/* From the runtime's record of a method to its name and its assembly. */
#pragma once

#include "runtime/dotnet/layout.h"

/** The location for the MethodDesc at @method, or PROFILE_NONE. */
uint32_t dotnet_method_locate(const struct reader_context *context,
                              const struct dotnet_layout *layout, uint64_t method);

/** The module that defines System.Object, or 0 unless its metadata is where @layout has it. */
uint64_t dotnet_core_module(struct remote *remote, const struct dotnet_layout *layout);

/** Reads the target's memory through @remote. */
struct code_reader dotnet_memory(struct remote *remote);
