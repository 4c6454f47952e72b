/* .NET 9 and later, which export a descriptor of their data structures for debuggers. */
#include "runtime/dotnet/counters.h"
#include "runtime/dotnet/context.h"
#include "runtime/dotnet/contract.h"
#include "runtime/dotnet/descriptor.h"
#include "runtime/thread_directory.h"

struct dotnet_reader {
    struct process *process;
    uint64_t descriptor;
    struct dotnet_contract contract;
    uint64_t store_variable; /* 0 until the contract has been read */
    struct thread_directory threads;
};

static bool read_word(const struct dotnet_reader *reader, uint64_t address, uint64_t *word_ret)
{
    return process_read(reader->process, address, word_ret, sizeof(*word_ret));
}

static struct error *read_contract(struct dotnet_reader *reader)
{
    struct dotnet_descriptor descriptor;
    AUTO_FREE char *text = NULL;
    TRY(dotnet_descriptor_read(reader->process, reader->descriptor, &descriptor, &text));
    TRY(dotnet_contract_parse(text, descriptor.text_size, &reader->contract));

    /* The last read fails while the loader has not yet relocated the table. */
    uint64_t index = reader->contract.store_index, variable, store;
    if (index >= descriptor.pointer_count ||
        !read_word(reader, descriptor.pointers + index * sizeof(uint64_t), &variable) ||
        !read_word(reader, variable, &store))
        return dotnet_damaged("descriptor");
    reader->store_variable = variable;
    return NULL;
}

static struct error *list_threads(void *opaque, struct int_map *objects)
{
    const struct dotnet_reader *reader = opaque;
    const struct dotnet_contract *contract = &reader->contract;
    uint64_t store, link;
    if (!read_word(reader, reader->store_variable, &store) ||
        !read_word(reader, store + contract->first_link, &link) || !link)
        return dotnet_damaged("list of threads");

    for (size_t count = 0; link; count++) {
        /* A link points to the next thread's link, not to the start of that thread. */
        uint64_t thread = link - contract->next_link, id, locals;
        if (count == THREAD_DIRECTORY_LIMIT || !read_word(reader, thread + contract->os_id, &id) ||
            !read_word(reader, thread + contract->locals, &locals) ||
            !read_word(reader, link, &link))
            return dotnet_damaged("list of threads");
        /* A dead thread stays listed until it is collected, and its id may be in use again. */
        if (locals)
            int_map_put(objects, id, thread);
    }
    return NULL;
}

static struct error *open_module(const struct alloc_target *target,
                                 const struct loaded_module *module, void **reader_ret)
{
    struct image_symbol symbol;
    if (!image_find_symbol(module->module->image, DOTNET_DESCRIPTOR_SYMBOL, &symbol))
        return NULL;
    struct dotnet_reader *reader = MEM_NEW(struct dotnet_reader);
    reader->process = target->process;
    reader->descriptor = module->bias + symbol.address;
    reader->threads = (struct thread_directory){.list = list_threads, .runtime = reader};
    *reader_ret = reader;
    return NULL;
}

static struct error *prepare(void *opaque, bool thorough)
{
    struct dotnet_reader *reader = opaque;
    if (!reader->store_variable)
        TRY(read_contract(reader));
    return thread_directory_prepare(&reader->threads, thorough);
}

static bool read_thread(void *opaque, const struct libc_thread *thread,
                        struct alloc_counters *counters_ret)
{
    struct dotnet_reader *reader = opaque;
    const struct dotnet_contract *contract = &reader->contract;
    uint64_t object = thread_directory_find(&reader->threads, thread->ns_tid);
    uint64_t locals, locals_after, id;
    if (!object)
        return false;
    /* The locals are in the thread's own storage, which passes to another when it exits. */
    if (read_word(reader, object + contract->locals, &locals) && locals &&
        dotnet_context_read(reader->process, locals + contract->context, counters_ret) &&
        read_word(reader, object + contract->locals, &locals_after) && locals_after == locals &&
        read_word(reader, object + contract->os_id, &id) && id == (uint64_t)thread->ns_tid)
        return true;
    thread_directory_forget(&reader->threads, thread->ns_tid);
    return false;
}

static void close_reader(void *opaque)
{
    struct dotnet_reader *reader = opaque;
    thread_directory_free(&reader->threads);
}

const struct alloc_source dotnet_counters = {
    .name = "dotnet",
    .open = open_module,
    .prepare = prepare,
    .read = read_thread,
    .close = close_reader,
};
