#include "runtime/dotnet/sites.h"

#include "runtime/dotnet/methods.h"
#include "runtime/dotnet/unwind.h"
#include "util/clock.h"

#define REGION_SHIFT 16 /* the runtime reserves memory in units of 64 KiB */
#define MAX_COLLECTIBLE_REGIONS 65536

void dotnet_sites_free(struct dotnet_sites *sites)
{
    int_map_free(&sites->collectible);
}

static void check_lifetimes(struct dotnet_sites *sites, int64_t time_ns)
{
    uint64_t epoch = sites->lifetimes.epoch;
    dotnet_lifetimes_check(&sites->lifetimes, time_ns);
    if (sites->lifetimes.epoch != epoch)
        remote_forget(sites->context->remote);
}

void dotnet_sites_keep_up(struct dotnet_sites *sites, int64_t time_ns)
{
    if (sites->collectible.count)
        check_lifetimes(sites, time_ns);
}

/** Whether other code than @code may have been at @address, or may come to be. */
static bool is_changeable(struct dotnet_sites *sites, const struct dotnet_code *code,
                          uint64_t address)
{
    uint64_t unused;
    if (!code->is_collectible)
        return int_map_get(&sites->collectible, address >> REGION_SHIFT, &unused);
    if (sites->collectible.count == MAX_COLLECTIBLE_REGIONS)
        int_map_free(&sites->collectible);
    int_map_put(&sites->collectible, address >> REGION_SHIFT, true);
    return true;
}

static uint32_t locate(struct dotnet_sites *sites, const struct dotnet_code *code)
{
    struct dotnet_named_method *named =
        &sites->methods[hash_mix(0, code->method) % DOTNET_CACHED_METHODS];
    if (!code->is_collectible && code->method && named->method == code->method)
        return named->location;
    uint32_t location = dotnet_method_locate(sites->context, sites->layout, code->method);
    if (!code->is_collectible && location != PROFILE_NONE)
        *named = (struct dotnet_named_method){code->method, location};
    return location;
}

static void describe_method(struct dotnet_sites *sites, const struct dotnet_code *code,
                            struct dotnet_site *site)
{
    struct code_reader memory = dotnet_memory(sites->context->remote);
    site->location = locate(sites, code);
    site->entry = code->entry;
    site->is_in_funclet = code->start != code->entry;
    site->follows_call = code_arch.classify_return(&memory, site->address) == RETURN_AFTER_CALL;
    site->has_layout =
        dotnet_unwind_epilogue(&memory, site->address, code->start, code->end, &site->layout) ||
        dotnet_unwind_decode(&memory, code->unwind_info, site->address - code->start,
                             &site->layout);
}

static void date_site(struct dotnet_sites *sites, const struct dotnet_code *code,
                      struct dotnet_site *site)
{
    /* If the finalizer has run meanwhile, what was read belongs to an epoch that is over. */
    site->epoch = sites->lifetimes.epoch;
    check_lifetimes(sites, clock_now_ns());
    site->certain_from_ns = sites->lifetimes.asleep_since_ns;
    if (code->kind == DOTNET_CODE_METHOD) {
        uint64_t identity = hash_mix(hash_mix(0, code->method), site->location);
        site->certain_from_ns = dotnet_lifetimes_sight(&sites->lifetimes, code->entry, identity);
    }
}

struct dotnet_site dotnet_sites_find(struct dotnet_sites *sites, uint64_t address, int64_t time_ns)
{
    struct dotnet_site *slot = &sites->cache[hash_mix(0, address) % DOTNET_CACHED_SITES];
    if (slot->address == address && slot->epoch)
        check_lifetimes(sites, time_ns);
    if (slot->address == address && (!slot->epoch || slot->epoch == sites->lifetimes.epoch))
        return *slot;

    struct dotnet_code code = dotnet_code_at(sites->context->remote, sites->layout, address);
    struct dotnet_site site = {address, .kind = code.kind, .location = PROFILE_NONE};
    if (code.kind == DOTNET_CODE_METHOD)
        describe_method(sites, &code, &site);
    if (is_changeable(sites, &code, address))
        date_site(sites, &code, &site);
    /* Blocks of stubs come and go, and what could not be read may be readable next time. */
    if (site.has_layout)
        *slot = site;
    return site;
}
