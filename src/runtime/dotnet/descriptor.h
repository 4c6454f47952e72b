/* What .NET 9 and later export for debuggers: a contract (contract.h), and a table of pointers. */
#pragma once

#include "proc/process.h"

#define DOTNET_DESCRIPTOR_SYMBOL "DotNetRuntimeContractDescriptor"

struct dotnet_descriptor {
    char magic[8];
    uint32_t flags, text_size;
    uint64_t text;
    uint32_t pointer_count, padding;
    uint64_t pointers;
};

/** The caller frees the contract's text, @text_ret. */
struct error *dotnet_descriptor_read(struct process *process, uint64_t address,
                                     struct dotnet_descriptor *descriptor_ret, char **text_ret);

static inline struct error *dotnet_damaged(const char *what)
{
    return error_new(ERROR_FAILURE, ".NET's %s is damaged, or not set up yet", what);
}
