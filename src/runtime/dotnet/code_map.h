/* From an address to the method whose code is there, by the tables that the runtime itself uses. */
#pragma once

#include "runtime/dotnet/layout.h"

enum dotnet_code_kind {
    DOTNET_CODE_UNREADABLE,
    DOTNET_CODE_UNLISTED, /* another compiler's, a helper that has been copied, or freed */
    DOTNET_CODE_STUB,
    DOTNET_CODE_METHOD,
};

struct dotnet_code {
    enum dotnet_code_kind kind;
    bool is_collectible; /* it can be freed */

    /* The rest is for a method. */
    uint64_t method;     /* its MethodDesc */
    uint64_t entry;      /* of this version of its code */
    uint64_t start, end; /* of its body, or of the funclet that the address is in */
    uint64_t unwind_info;
};

struct dotnet_code dotnet_code_at(struct remote *remote, const struct dotnet_layout *layout,
                                  uint64_t address);

/** Whether @module's precompiled code, if it has any, is listed as @layout has it. */
bool dotnet_code_map_lists(struct remote *remote, const struct dotnet_layout *layout,
                           uint64_t module);
