/* Interned strings: equal texts share one address, which lasts as long as the pool. */
#pragma once

#include "util/hash.h"
#include "util/vec.h"

/** A zeroed pool is empty. */
struct string_pool {
    VEC(char *) strings;
    struct hash_index index;
};

/** The pool's copy of @text, or NULL for NULL. */
const char *string_pool_add(struct string_pool *pool, const char *text);
/** Likewise for the first @length bytes of @text, or those before a NUL among them. */
const char *string_pool_add_bytes(struct string_pool *pool, const char *text, size_t length);
void string_pool_free(struct string_pool *pool);
