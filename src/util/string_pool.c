#include "util/string_pool.h"

struct key {
    const struct string_pool *pool;
    const char *text;
    size_t length;
};

static bool matches(const void *opaque, uint32_t position)
{
    const struct key *key = opaque;
    const char *candidate = key->pool->strings.items[position];
    return strncmp(candidate, key->text, key->length) == 0 && !candidate[key->length];
}

const char *string_pool_add_bytes(struct string_pool *pool, const char *text, size_t length)
{
    struct key key = {pool, text, strnlen(text, length)};
    uint64_t hash = hash_bytes(0, text, key.length);
    uint32_t position = hash_index_find(&pool->index, hash, matches, &key);
    if (position != HASH_NONE)
        return pool->strings.items[position];
    hash_index_add(&pool->index, hash, pool->strings.count);
    return *VEC_PUSH(&pool->strings, mem_strndup(text, key.length));
}

const char *string_pool_add(struct string_pool *pool, const char *text)
{
    return text ? string_pool_add_bytes(pool, text, strlen(text)) : NULL;
}

void string_pool_free(struct string_pool *pool)
{
    VEC_FOREACH (text, &pool->strings)
        free(*text);
    VEC_FREE(&pool->strings);
    hash_index_free(&pool->index);
}
