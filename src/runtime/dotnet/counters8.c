/*
 * .NET 8, which does not describe its layout. The table of its internal calls leads from the name
 * GetAllocatedBytesForCurrentThread to a few instructions, and we do what they do.
 */
#include "alloc/source.h"
#include "elf/relocations.h"
#include "libc/tls.h"
#include "runtime/dotnet/context.h"
#include "runtime/dotnet/counters.h"
#include "runtime/dotnet/descriptor.h"

#define FUNCTION_BYTES 96

struct dotnet8_reader {
    struct tls_variable thread; /* points to the runtime's object for the thread */
    uint64_t context_offset;
};

static bool find_access(const struct relocations *relocations, struct context_access *access_ret)
{
    AUTO_VEC address_list names =
        relocations_find_string_users(relocations, "GetAllocatedBytesForCurrentThread");
    VEC_FOREACH (name, &names) {
        /* In the table, each function comes just before its name. */
        uint64_t function = relocations_word(relocations, *name - sizeof(uint64_t));
        unsigned char code[FUNCTION_BYTES];
        size_t size = image_read(relocations->image, function, code, sizeof(code));
        if (tls_architecture.decode_context_access(code, size, function, access_ret))
            return true;
    }
    return false;
}

static bool is_runtime_without_descriptor(struct image *image)
{
    /* An application that is published as a single file exports only the second. */
    struct image_symbol symbol;
    return (image_find_symbol(image, "coreclr_initialize", &symbol) ||
            image_find_symbol(image, "DotNetRuntimeInfo", &symbol)) &&
           !image_find_symbol(image, DOTNET_DESCRIPTOR_SYMBOL, &symbol);
}

static struct error *open_module(const struct alloc_target *target,
                                 const struct loaded_module *module, void **reader_ret)
{
    if (!is_runtime_without_descriptor(module->module->image))
        return NULL;
    if (!tls_architecture.decode_context_access)
        return error_new(ERROR_FAILURE,
                         "on this machine, only the counters of .NET 9 and later can be read");
    AUTO(relocations_free) struct relocations relocations = relocations_read(module->module->image);
    struct context_access access;
    if (!find_access(&relocations, &access))
        return error_new(ERROR_FAILURE, "unknown build of .NET: versions 8 to 10 can be read");

    AUTO_FREE struct dotnet8_reader *reader = MEM_NEW(struct dotnet8_reader);
    reader->context_offset = access.context_offset;
    uint64_t variable = relocations_word(&relocations, access.tls_index + sizeof(uint64_t));
    TRY(tls_variable_init(&reader->thread, target->space, module, NULL,
                          variable + (uint64_t)access.thread_offset));
    *reader_ret = TAKE(reader);
    return NULL;
}

static struct error *prepare(void *opaque, bool thorough)
{
    struct dotnet8_reader *reader = opaque;
    (void)thorough;
    return tls_variable_prepare(&reader->thread);
}

static bool read_thread(void *opaque, const struct libc_thread *thread,
                        struct alloc_counters *counters_ret)
{
    const struct dotnet8_reader *reader = opaque;
    uint64_t object, object_after;
    /* The object may be freed once the thread lets go of it. */
    return tls_variable_read(&reader->thread, thread, &object, sizeof(object)) && object &&
           dotnet_context_read(address_space_process(reader->thread.space),
                               object + reader->context_offset, counters_ret) &&
           tls_variable_read(&reader->thread, thread, &object_after, sizeof(object_after)) &&
           object_after == object;
}

const struct alloc_source dotnet8_counters = {
    .name = "dotnet",
    .needs_thread_pointer = true,
    .open = open_module,
    .prepare = prepare,
    .read = read_thread,
};
