/*
 * jemalloc 5.2 and 5.3. The counters are fields of a thread-local struct whose symbol is usually
 * stripped, and whose layout depends on the release and its configuration. Two witnesses that
 * survive stripping must agree: the code behind mallctl("thread.allocatedp") says where the fields
 * are in the struct, and the struct's initial value says where it is in the module's block.
 */
#include "alloc/source.h"
#include "elf/relocations.h"
#include "libc/tls.h"

/* A node of mallctl's tree of names, from its name on. */
#define NODE_CHILD_COUNT 8
#define NODE_CHILDREN 16
#define NODE_HANDLER 24
#define HANDLER_BYTES 96

/* The struct holds a state that starts as 6, and a cache of 24 entries of two words each. */
#define STATE_UNINITIALIZED 6
#define CACHE_WORDS ((size_t)48)
#define NO_SHARD 0xff
#define MAX_WORDS_BEFORE_SHARDS 72
#define MAX_BLOCK_BYTES (16 * MIB)
#define WORD sizeof(uint64_t)

struct jemalloc_reader {
    struct tls_variable allocated;
    size_t freed_index; /* in words from allocated: 1 or 2 */
};

/** The initial value of a module's thread-local block. */
struct initial_block {
    uint64_t *words;
    size_t count;
};

/** In 5.3 the word @state comes right after the cache, whose entries start as {1, 0}. */
static bool is_state_of_5_3(const struct initial_block *block, size_t state)
{
    if (block->words[state] != STATE_UNINITIALIZED || state < CACHE_WORDS)
        return false;
    for (size_t i = 0; i < CACHE_WORDS; i++) {
        if (block->words[state - CACHE_WORDS + i] != (i % 2 == 0))
            return false;
    }
    return true;
}

/** In 5.2 it comes first, and all is zero from there, past the cache, up to the bins' shards. */
static bool is_state_of_5_2(const struct initial_block *block, size_t state)
{
    if (block->words[state] != STATE_UNINITIALIZED)
        return false;
    size_t end = MIN(block->count, state + MAX_WORDS_BEFORE_SHARDS), at = state + 1;
    while (at < end && !block->words[at])
        at++;
    return at < end && at > state + CACHE_WORDS && block->words[at] == NO_SHARD;
}

static bool has_state(const struct initial_block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        if (is_state_of_5_3(block, i) || is_state_of_5_2(block, i))
            return true;
    }
    return false;
}

/** Whether the struct can start at the word @start, given the indexes of the counters in it. */
static bool is_struct(const struct initial_block *block, size_t start, size_t allocated,
                      size_t freed)
{
    if (start + freed >= block->count || block->words[start + allocated] ||
        block->words[start + freed])
        return false;
    /* 5.3 has the state, allocated, a threshold and freed in a row. */
    if (freed == allocated + 2)
        return is_state_of_5_3(block, start + allocated - 1);
    return freed < CACHE_WORDS && is_state_of_5_2(block, start);
}

/** The handler of the leaf called @name in mallctl's tree, or 0. */
static uint64_t find_handler(const struct relocations *relocations, const char *name)
{
    AUTO_VEC address_list nodes = relocations_find_string_users(relocations, name);
    VEC_FOREACH (node, &nodes) {
        uint64_t handler = relocations_word(relocations, *node + NODE_HANDLER);
        if (handler && !relocations_word(relocations, *node + NODE_CHILD_COUNT) &&
            !relocations_word(relocations, *node + NODE_CHILDREN))
            return handler;
    }
    return 0;
}

/** The index in the struct of the word whose address @handler returns. */
static bool decode_field(struct image *image, uint64_t handler, size_t *index_ret)
{
    unsigned char code[HANDLER_BYTES];
    size_t size = handler ? image_read(image, handler, code, sizeof(code)) : 0;
    uint64_t offset;
    if (!tls_architecture.decode_field_address(code, size, &offset) || offset % WORD)
        return false;
    *index_ret = offset / WORD;
    return true;
}

static struct error *unknown_layout(const char *what)
{
    return error_new(ERROR_FAILURE, "unknown jemalloc (%s): use LD_PRELOAD=libattach-prof.so",
                     what);
}

static struct error *locate(const struct alloc_target *target, const struct loaded_module *module,
                            const struct initial_block *block, size_t allocated, size_t freed,
                            void **reader_ret)
{
    if (freed != allocated + 1 && freed != allocated + 2)
        return unknown_layout("counters apart");
    size_t matches = 0, found = 0;
    for (size_t start = 0; start < block->count; start++) {
        if (is_struct(block, start, allocated, freed)) {
            matches++;
            found = start;
        }
    }
    if (matches != 1)
        return unknown_layout("thread data");

    AUTO_FREE struct jemalloc_reader *reader = MEM_NEW(struct jemalloc_reader);
    reader->freed_index = freed - allocated;
    TRY(tls_variable_init(&reader->allocated, target->space, module, NULL,
                          (found + allocated) * WORD));
    *reader_ret = TAKE(reader);
    return NULL;
}

static struct error *open_module(const struct alloc_target *target,
                                 const struct loaded_module *module, void **reader_ret)
{
    struct image *image = module->module->image;
    const GElf_Phdr *segment = image_segment_of_type(image, PT_TLS);
    size_t size = MIN(segment->p_filesz, MAX_BLOCK_BYTES);
    AUTO_FREE uint64_t *words = mem_alloc(size / WORD + 1, WORD);
    struct initial_block block = {words, image_read(image, segment->p_vaddr, words, size) / WORD};

    /* Searching a large program for a string is slow, so first look for a cheaper sign. */
    struct image_symbol mallctl;
    if (!has_state(&block) && !image_find_symbol(image, "mallctl", &mallctl))
        return NULL;
    AUTO(relocations_free) struct relocations relocations = relocations_read(image);
    uint64_t handler = find_handler(&relocations, "allocatedp");
    if (!handler)
        return NULL;

    size_t allocated, freed;
    if (!decode_field(image, handler, &allocated) ||
        !decode_field(image, find_handler(&relocations, "deallocatedp"), &freed))
        return unknown_layout("no statistics");
    return locate(target, module, &block, allocated, freed, reader_ret);
}

static struct error *prepare(void *opaque, bool thorough)
{
    struct jemalloc_reader *reader = opaque;
    (void)thorough;
    return tls_variable_prepare(&reader->allocated);
}

static bool read_thread(void *opaque, const struct libc_thread *thread,
                        struct alloc_counters *counters_ret)
{
    const struct jemalloc_reader *reader = opaque;
    uint64_t words[3];
    if (!tls_variable_read(&reader->allocated, thread, words, (reader->freed_index + 1) * WORD))
        return false;
    *counters_ret = alloc_counters_of(words[0]);
    counters_ret->freed_bytes = words[reader->freed_index];
    return true;
}

const struct alloc_source alloc_source_jemalloc = {
    .name = "jemalloc",
    .needs_thread_pointer = true,
    .open = open_module,
    .prepare = prepare,
    .read = read_thread,
};
