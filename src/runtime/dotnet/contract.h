/* The JSON text in which .NET 9 and later describe their own data structures. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/error.h"

struct dotnet_contract {
    uint64_t store_index; /* of the address of the thread store, in the table of pointers */
    uint64_t first_link;  /* in the store */
    uint64_t next_link, os_id, locals; /* in a thread */
    uint64_t context;                  /* in a thread's locals */
};

/** Fails, saying what is missing, unless @text describes all that we need as we know it. */
struct error *dotnet_contract_parse(const char *text, size_t size,
                                    struct dotnet_contract *contract_ret);

struct dotnet_field {
    const char *type, *name;
    uint64_t *offset;
};

/** Set the offsets of those of the @count @fields that @text describes, and leave the others. */
struct error *dotnet_contract_find(const char *text, size_t size, const struct dotnet_field *fields,
                                   size_t count);
