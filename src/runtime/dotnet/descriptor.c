#include "runtime/dotnet/descriptor.h"

#define MAX_CONTRACT_BYTES MIB

struct error *dotnet_descriptor_read(struct process *process, uint64_t address,
                                     struct dotnet_descriptor *descriptor_ret, char **text_ret)
{
    if (!process_read(process, address, descriptor_ret, sizeof(*descriptor_ret)) ||
        memcmp(descriptor_ret->magic, "DNCCDAC", sizeof(descriptor_ret->magic)) != 0 ||
        descriptor_ret->text_size > MAX_CONTRACT_BYTES)
        return dotnet_damaged("descriptor");
    AUTO_FREE char *text = mem_alloc(descriptor_ret->text_size + 1, 1);
    if (!process_read(process, descriptor_ret->text, text, descriptor_ret->text_size))
        return dotnet_damaged("descriptor");
    *text_ret = TAKE(text);
    return NULL;
}
