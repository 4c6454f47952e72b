#include "modules/module_cache.h"

#include "util/debug_guard.h"
#include "util/hash.h"

/** Enough for a build's compilers and shells, while its thousands of test programs get closed. */
#define MAX_IDLE_MODULES 96

/** Of the displaced binaries that are open, in files of our own. */
#define MAX_COPIED_BYTES GIB

struct module_cache {
    struct debug_search search;
    struct debug_budget budget;
    VEC(struct module *) modules;
    struct hash_index index;
    VEC(struct module *) idle; /* the longest idle first */
    uint64_t serial, copied_bytes;
};

struct module_cache *module_cache_new(const struct debug_search *search)
{
    struct module_cache *cache = MEM_NEW(struct module_cache);
    if (search)
        cache->search = *search;
    cache->search.budget = &cache->budget;
    return cache;
}

void module_close(struct module *module)
{
    image_free(module->image);
    debug_origin_free(&module->debug);
    free(module->path);
    free(module->mapped_path);
    free(module->alias);
    free(module->build_id);
}

void module_cache_free(struct module_cache *cache)
{
    if (!cache)
        return;
    VEC_FOREACH (module, &cache->modules) {
        module_close(*module);
        free(*module);
    }
    VEC_FREE(&cache->modules);
    VEC_FREE(&cache->idle);
    hash_index_free(&cache->index);
    debug_guard_close(&cache->budget);
    free(cache);
}

const struct debug_search *module_cache_search(const struct module_cache *cache)
{
    return &cache->search;
}

struct module *const *module_cache_modules(const struct module_cache *cache, size_t *count_ret)
{
    *count_ret = cache->modules.count;
    return cache->modules.items;
}

struct module_key {
    const struct module_cache *cache;
    const struct mapped_binary *binary;
    const struct mapping *source;
    const char *alias;
};

static bool is_same_without_id(const struct module *module, const struct module_key *key)
{
    if (key->binary->source)
        return module->device == key->source->device && module->inode == key->source->inode;
    return module->fingerprint == key->binary->fingerprint &&
           locate_contents_equal(image_file(module->image), key->binary);
}

static bool module_matches(const void *opaque, uint32_t position)
{
    const struct module_key *key = opaque;
    const struct module *module = key->cache->modules.items[position];
    const struct mapping *mapping = key->source;
    const struct elf_headers *loaded = &key->binary->headers;
    if (!module->image || strcmp(module->mapped_path, mapping->path) != 0 ||
        module->offset != key->binary->source_offset ||
        (module->has_no_file && module->fingerprint != key->binary->fingerprint) ||
        strcmp(module->alias ?: "", key->alias ?: "") != 0)
        return false;
    const struct elf_file *file = image_file(module->image);
    return build_id_equal(&file->headers.build_id, &loaded->build_id) &&
           memcmp(file->headers.segments, loaded->segments, sizeof(loaded->segments)) == 0 &&
           (loaded->build_id.size || is_same_without_id(module, key)) && elf_file_is_intact(file);
}

static void remove_idle(struct module_cache *cache, size_t position)
{
    struct module **items = cache->idle.items;
    memmove(items + position, items + position + 1,
            (--cache->idle.count - position) * sizeof(*items));
}

static struct module *reuse_module(struct module_cache *cache, struct module *module)
{
    for (size_t i = 0; !module->users && i < cache->idle.count; i++) {
        if (cache->idle.items[i] == module)
            remove_idle(cache, i);
    }
    module_retain(module);
    return module;
}

static struct module *open_module(struct module_cache *cache, const struct module_key *key,
                                  const char *program_path)
{
    const struct mapped_binary *binary = key->binary;
    uint64_t budget_bytes = MAX_COPIED_BYTES - cache->copied_bytes;
    struct located_file found = locate_file(binary, program_path, &budget_bytes);
    struct module *module = MEM_NEW(struct module);
    *module = (struct module){
        .id = cache->modules.count,
        .path = found.path,
        .origin = found.origin,
        .has_no_file = !binary->source && found.origin == FILE_IN_MEMORY,
        .users = 1,
        .account.budget = &cache->budget,
        .mapped_path = mem_strdup(key->source->path),
        .device = key->source->device,
        .inode = key->source->inode,
        .offset = binary->source_offset,
        .fingerprint = binary->fingerprint,
        .copied_bytes = MAX_COPIED_BYTES - cache->copied_bytes - budget_bytes,
    };
    VEC_PUSH(&cache->modules, module);
    cache->copied_bytes += module->copied_bytes;
    struct elf_file *file = found.file;
    if (!file) {
        module->build_id = build_id_text(&binary->headers.build_id);
        return module;
    }
    module->build_id = file->build_id ? mem_strdup(file->build_id) : NULL;
    file->account = &module->account;
    module->image = image_new(file);
    /* Now, because a container's files go with its last process. */
    debug_files_attach(module->image, module->path, binary->view->root, &cache->search,
                       &module->debug);
    return module;
}

struct module *module_cache_get(struct module_cache *cache, const struct mapped_binary *binary,
                                const char *program_path, const char *alias)
{
    const struct mapping no_file = {.path = program_path ?: ""};
    struct module_key key = {cache, binary, binary->source ?: &no_file, alias};
    const char *path = key.source->path;
    const struct build_id *id = &binary->headers.build_id;
    uint64_t hash = hash_bytes(hash_bytes(0, id->bytes, id->size), path, strlen(path));
    uint32_t position = hash_index_find(&cache->index, hash, module_matches, &key);
    if (position != HASH_NONE)
        return reuse_module(cache, cache->modules.items[position]);

    struct module *module = open_module(cache, &key, program_path);
    module->alias = alias ? mem_strdup(alias) : NULL;
    hash_index_add(&cache->index, hash, module->id);
    return module;
}

void module_retain(struct module *module)
{
    module->users++;
}

void module_cache_release(struct module_cache *cache, struct module *module)
{
    if (--module->users)
        return;
    VEC_PUSH(&cache->idle, module);
    if (cache->idle.count > MAX_IDLE_MODULES) {
        cache->copied_bytes -= cache->idle.items[0]->copied_bytes;
        image_free(TAKE(cache->idle.items[0]->image));
        remove_idle(cache, 0);
    }
}

uint64_t module_cache_next_serial(struct module_cache *cache)
{
    return ++cache->serial;
}
