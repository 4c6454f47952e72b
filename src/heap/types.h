/*
 * The name of a C++ type from its vtable, by the Itanium ABI. Before the place that an object
 * points to are its offset in the whole object, and a pointer to the type_info, which has the
 * mangled name.
 */
#pragma once

#include "modules/address_space.h"
#include "proc/pages.h"

/**
 * The name, which the caller frees, of the type whose objects start with @vtable. NULL unless that
 * leads to the type_info of a class. @binaries fails to read anything that is not in a binary.
 */
char *types_name_by_rtti(const struct code_reader *binaries, uint64_t vtable);

struct type_namer {
    const struct address_space *space;
    const struct page_source *memory;
};

/**
 * A census_namer, with a type_namer as its context. It reads from the file what is not resident,
 * and goes by the vtable's symbol where a binary was built without RTTI.
 */
char *types_name(void *namer, uint64_t vtable);
