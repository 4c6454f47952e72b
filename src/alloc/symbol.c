/* The known symbol: in the program's own code, or in libattach-prof.so. */
#include "alloc/preload_library.h"
#include "libc/tls.h"
#include "preload/include/attach-prof/counters.h"

#define KNOWN_SYMBOL "attach_prof_counters"

struct symbol_reader {
    struct tls_variable variable;
    size_t size; /* of the fields that we know and it has */
    const struct alloc_target *target;
    uint64_t checked_version; /* one more than that of its modules when they were checked */
};

static struct error *open_variable(const struct alloc_target *target,
                                   const struct loaded_module *module, bool in_preload,
                                   void **reader_ret)
{
    const char *name = target->symbol ? target->symbol : KNOWN_SYMBOL;
    struct image *image = module->module->image;
    struct image_symbol symbol, anchor;
    if (!image_find_symbol(image, name, &symbol) ||
        image_find_symbol(image, SITE_ANCHOR_SYMBOL, &anchor) != in_preload)
        return NULL;
    if (symbol.type != STT_TLS)
        return error_new(ERROR_FAILURE, "%s is not thread-local", name);
    if (symbol.size < sizeof(uint64_t) || symbol.size % sizeof(uint64_t))
        return error_new(ERROR_FAILURE, "%s has %llu bytes, but counters are 64-bit integers", name,
                         (unsigned long long)symbol.size);

    AUTO_FREE struct symbol_reader *reader = MEM_NEW(struct symbol_reader);
    reader->size = MIN(symbol.size, sizeof(struct attach_prof_counters));
    reader->target = target;
    TRY(tls_variable_init(&reader->variable, target->space, module, name, symbol.address));
    *reader_ret = TAKE(reader);
    return NULL;
}

static struct error *open_own(const struct alloc_target *target, const struct loaded_module *module,
                              void **reader_ret)
{
    return open_variable(target, module, false, reader_ret);
}

static struct error *open_preload(const struct alloc_target *target,
                                  const struct loaded_module *module, void **reader_ret)
{
    return open_variable(target, module, true, reader_ret);
}

static struct error *prepare(void *opaque, bool thorough)
{
    struct symbol_reader *reader = opaque;
    (void)thorough;
    return tls_variable_prepare(&reader->variable);
}

/** The counters of a library that gets no calls stay 0, which is not to be shown. */
static struct error *prepare_preload(void *opaque, bool thorough)
{
    struct symbol_reader *reader = opaque;
    uint64_t version = address_space_version(reader->target->space) + 1;
    if (version != reader->checked_version)
        TRY(preload_check_calls(reader->target));
    reader->checked_version = version;
    return prepare(opaque, thorough);
}

static bool read_thread(void *opaque, const struct libc_thread *thread,
                        struct alloc_counters *counters_ret)
{
    const struct symbol_reader *reader = opaque;
    struct attach_prof_counters fields = {0, ALLOC_NOT_COUNTED, ALLOC_NOT_COUNTED};
    if (!tls_variable_read(&reader->variable, thread, &fields, reader->size))
        return false;
    *counters_ret = alloc_counters_of(fields.allocated_bytes);
    counters_ret->freed_bytes = fields.freed_bytes;
    counters_ret->count = fields.allocations;
    return true;
}

const struct alloc_source alloc_source_symbol = {
    .name = "symbol",
    .needs_thread_pointer = true,
    .open = open_own,
    .prepare = prepare,
    .read = read_thread,
};

const struct alloc_source alloc_source_preload = {
    .name = "symbol",
    .needs_thread_pointer = true,
    .open = open_preload,
    .prepare = prepare_preload,
    .read = read_thread,
};
