/* What the allocation sources parse out of a target: .NET's contract, code, and thread blocks. */
#include "arch/tls.h"
#include "runtime/dotnet/contract.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PERIOD 8192

/** Memory that repeats the input, so that every pointer in it leads somewhere. */
struct input {
    const uint8_t *data;
    size_t size;
};

static size_t read_input(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct input *input = source;
    size_t done = 0;
    for (; done < size && (address + done) % PERIOD < input->size; done++)
        ((uint8_t *)buffer)[done] = input->data[(address + done) % PERIOD];
    return done;
}

static void try_blocks(const struct thread_block_layout *layout, const struct memory_reader *memory,
                       size_t size)
{
    uint64_t address = memory_reader_word(memory, 0);
    struct thread_block block;
    layout->read(memory, address, 1, &block);
    layout->pointer_of(memory, address);
    layout->tid_of(memory, address);
    layout->pointer_by_robust_list(memory, address);
    layout->handle_by_join_word(memory, address);
    layout->pointer_by_stack_end(memory, size);
    layout->stack_end_of(memory, address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dotnet_contract contract;
    error_free(dotnet_contract_parse((const char *)data, size, &contract));

    uint64_t offset;
    struct dotnet_field field = {"Thread", "OSId", &offset};
    error_free(dotnet_contract_find((const char *)data, size, &field, 1));

    struct context_access access;
    aarch64_tls.decode_field_address(data, size, &offset);
    x86_64_tls.decode_field_address(data, size, &offset);
    x86_64_tls.decode_context_access(data, size, 0, &access);

    struct input input = {data, size};
    struct memory_reader memory = {read_input, &input};
    try_blocks(&x86_64_thread_blocks, &memory, size);
    try_blocks(&aarch64_thread_blocks, &memory, size);
    return 0;
}
