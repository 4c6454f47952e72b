/* The allocation context of a .NET thread, which is the same in every version that we read. */
#pragma once

#include "alloc/source.h"

/** What GC.GetAllocatedBytesForCurrentThread() makes of the context at @address. */
bool dotnet_context_read(struct process *process, uint64_t address,
                         struct alloc_counters *counters_ret);
