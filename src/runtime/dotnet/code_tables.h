/* Searching the three kinds of table in which the runtime lists code. Failed reads set the flag. */
#pragma once

#include "runtime/remote.h"

/** A method's body or one of its funclets. All three are offsets from the start of the section. */
struct dotnet_function {
    uint32_t start, end, unwind_info;
};

/** An array of those, in the order of their code. */
struct dotnet_functions {
    uint64_t address;
    uint32_t count;
};

struct dotnet_function dotnet_function_at(struct remote *remote, struct dotnet_functions table,
                                          uint32_t index);

/** False if no function covers @offset. */
bool dotnet_function_find(struct remote *remote, struct dotnet_functions table, uint64_t offset,
                          uint32_t *index_ret, struct dotnet_function *function_ret);

/** By a code heap's nibble map, where the last block of code at or before @offset starts. */
bool dotnet_nibble_map_find(struct remote *remote, uint64_t map, uint64_t offset,
                            uint64_t *start_ret);

/** The array that the hash map at @map has at present. */
uint64_t dotnet_hash_map_buckets(struct remote *remote, uint64_t map);

/** How many @buckets there are, or 0 if that makes no sense. */
uint32_t dotnet_hash_map_size(struct remote *remote, uint64_t buckets);

/** The pointer that is stored under @key, or 0. */
uint64_t dotnet_hash_map_find(struct remote *remote, uint64_t buckets, uint64_t key);
