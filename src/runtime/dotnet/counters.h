/* The two ways to find a thread's allocation context. */
#pragma once

#include "alloc/source.h"

/** By the contract in which .NET 9 and later describe their structures. */
extern const struct alloc_source dotnet_counters;

/** By the machine code of .NET 8, which has no such contract. */
extern const struct alloc_source dotnet8_counters;
