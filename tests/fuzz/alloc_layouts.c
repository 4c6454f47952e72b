/* What the allocation sources parse out of a target: .NET's contract, code, and thread blocks. */
#include "arch/tls.h"
#include "runtime/dotnet/contract.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dotnet_contract contract;
    error_free(dotnet_contract_parse((const char *)data, size, &contract));

    uint64_t offset;
    struct dotnet_field field = {"Thread", "OSId", &offset};
    error_free(dotnet_contract_find((const char *)data, size, &field, 1));

    struct context_access access;
    struct thread_block block;
    tls_architecture.decode_field_address(data, size, &offset);
    tls_architecture.decode_context_access(data, size, 0, &access);
    tls_architecture.parse_thread_block(data, size, 0, 1, &block);
    return 0;
}
