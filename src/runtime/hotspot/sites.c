#include "runtime/hotspot/sites.h"

#include "runtime/hotspot/inlining.h"
#include "util/hash.h"

static bool name_chain(struct hotspot_methods *methods, const struct hotspot_chain *chain,
                       struct hotspot_site *site)
{
    struct profile_frame calls[HOTSPOT_MAX_INLINED];
    for (size_t i = 0; i < chain->count; i++) {
        const struct hotspot_link *link = &chain->links[chain->count - 1 - i];
        const struct hotspot_method *method = hotspot_method_at(methods, link->method);
        if (!method)
            return false;
        calls[i] = hotspot_method_call(methods, method, link->bci);
        if (i == 0 && site->may_hide_calls)
            site->may_hide_calls = hotspot_method_makes_calls(methods, method, link->bci);
    }
    site->location = frame_names_add(methods->names, PROFILE_NONE, calls, chain->count);
    return true;
}

static bool find_chain(const struct hotspot_sites *sites, const struct hotspot_nmethod *nmethod,
                       struct hotspot_site *site, struct hotspot_chain *chain_ret)
{
    /* Where all code has points, each describes the instructions that come before it. */
    bool takes_next = sites->has_all_points && !site->is_return;
    uint32_t index = hotspot_point_from(nmethod, site->pc + takes_next);
    if (site->has_point && !takes_next)
        return hotspot_point_chain(nmethod, index, chain_ret);
    bool is_own_code = site->blob.kind == HOTSPOT_COMPILED && site->pc < nmethod->stubs;
    bool is_whole = !site->shape.is_partial;
    if (is_own_code && is_whole && !sites->has_all_points) {
        site->may_hide_calls = hotspot_calls_between_points(nmethod, site->pc, chain_ret);
    } else if (!is_own_code || !is_whole || !hotspot_point_chain(nmethod, index, chain_ret)) {
        chain_ret->count = 1;
        chain_ret->links[0] = (struct hotspot_link){nmethod->method, HOTSPOT_NO_BCI};
    }
    return true;
}

/** Whether the code that is here now is what the snapshot was in. */
static bool was_there(struct hotspot_methods *methods, const struct hotspot_nmethod *nmethod,
                      const struct hotspot_site *site)
{
    bool predates = hotspot_history_predates(methods->history, nmethod->compile_id);
    if (hotspot_history_kept_code(methods->history))
        return true;
    struct hotspot_method *method = hotspot_method_at(methods, nmethod->method);
    if (!method || predates)
        return method;
    /* Other code has no call at the very same place, unless it is a class's next version. */
    return (site->follows_call || hotspot_history_is_recent(methods->history)) &&
           hotspot_method_is_permanent(methods, method);
}

static bool describe_method(struct hotspot_sites *sites, struct hotspot_site *site)
{
    struct hotspot_nmethod nmethod;
    if (!hotspot_nmethod_read(sites->cache->vm, &site->blob, &nmethod))
        return false;
    if (site->blob.kind == HOTSPOT_COMPILED) {
        site->awaits_deopt = hotspot_nmethod_is_deopt(&nmethod, site->pc, &site->original_pc);
        site->has_point = hotspot_has_point(&nmethod, site->pc);
        site->follows_call |= site->is_return && (site->has_point || site->awaits_deopt);
        site->is_trampoline = site->pc >= nmethod.stubs && !site->is_return;
        if (!site->awaits_deopt && !(site->has_point && site->is_return && !sites->has_all_points))
            site->shape = hotspot_machine.shape_of_method(&nmethod, site->pc, site->is_return);
    }
    struct hotspot_chain chain;
    site->is_in_doubt = !find_chain(sites, &nmethod, site, &chain) ||
                        !name_chain(sites->methods, &chain, site) ||
                        !was_there(sites->methods, &nmethod, site);
    return true;
}

static bool describe(struct hotspot_sites *sites, struct hotspot_site *site)
{
    const struct hotspot_vm *vm = sites->cache->vm;
    const struct frame_names *names = sites->methods->names;
    char name[HOTSPOT_BLOB_NAME_BYTES];
    if (!hotspot_blob_at(sites->cache, site->pc - site->is_return, &site->blob, name))
        return false;
    struct hotspot_code code = {vm->remote, &site->blob};
    struct code_reader reader = {hotspot_code_read, &code};
    site->follows_call =
        site->is_return && code_arch.classify_return(&reader, site->pc) == RETURN_AFTER_CALL;
    if (site->blob.kind != HOTSPOT_COMPILED)
        site->shape =
            hotspot_machine.shape_of_stub(&code, site->pc, site->is_return, sites->version);
    if (!hotspot_blob_is_method(&site->blob)) {
        site->location = frame_names_machinery(names, name);
        return true;
    }
    if (!describe_method(sites, site))
        return false;

    /* It may have been freed while it was read. */
    remote_forget(vm->remote);
    site->is_in_doubt |= !hotspot_blob_is_still_there(vm, &site->blob);
    if (site->is_in_doubt)
        site->location = frame_names_unknown(names);
    return true;
}

bool hotspot_site_at(struct hotspot_sites *sites, uint64_t pc, bool is_return,
                     struct hotspot_site *site_ret)
{
    int64_t time_ns = sites->methods->history->snapshot_ns;
    struct hotspot_site *slot =
        &sites->cached[hash_mix(0, 2 * pc + is_return) % HOTSPOT_CACHED_SITES];
    if (slot->pc == pc && slot->is_return == is_return && slot->blob.stamp) {
        if (!hotspot_blob_is_still_there(sites->cache->vm, &slot->blob)) {
            sites->methods->history->has_seen_freed_code = true;
        } else if (slot->since_ns <= time_ns) {
            *site_ret = *slot;
            return true;
        }
    }
    *site_ret = (struct hotspot_site){.pc = pc, .is_return = is_return, .since_ns = time_ns};
    if (!describe(sites, site_ret))
        return false;
    if (!site_ret->is_in_doubt)
        *slot = *site_ret;
    return true;
}
