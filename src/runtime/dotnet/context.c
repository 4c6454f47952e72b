#include "runtime/dotnet/context.h"

#define READ_ATTEMPTS 4

/** The collector hands out room for small objects some kilobytes at a time. */
#define MAX_UNUSED_BYTES MIB

struct context {
    uint64_t pointer, limit; /* what is left of the room that the thread was last given */
    uint64_t small_bytes;    /* all the room that it was given */
    uint64_t large_bytes;
};

static bool is_plausible(const struct context *context)
{
    return context->pointer <= context->limit &&
           context->limit - context->pointer <= MIN(context->small_bytes, MAX_UNUSED_BYTES) &&
           context->small_bytes <= INT64_MAX && context->large_bytes <= INT64_MAX;
}

bool dotnet_context_read(struct process *process, uint64_t address,
                         struct alloc_counters *counters_ret)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct context context;
        if (!process_read(process, address, &context, sizeof(context)))
            return false;
        /*
         * A busy thread gets new room every microsecond or two, so two reads would seldom agree.
         * One that is torn but plausible is off by little, and the next read makes up for it.
         */
        if (is_plausible(&context)) {
            uint64_t small_bytes = context.small_bytes - (context.limit - context.pointer);
            *counters_ret = alloc_counters_of(small_bytes + context.large_bytes);
            counters_ret->large_object_bytes = context.large_bytes;
            return true;
        }
    }
    return false;
}
