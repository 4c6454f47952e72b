#include "alloc/preload_lease.h"

#include "util/clock.h"
#include "util/hash.h"

static bool has_seccomp_filter(const struct process *process)
{
    char status[PROC_STATUS_SIZE];
    return process_read_thread_file(process, process->live_tid, "status", status, sizeof(status)) <=
               0 ||
           proc_status_last_number(status, "Seccomp", 0) != 0;
}

/** A reader in another time namespace passes for silent. */
static bool is_held(const struct reader_lease *reader)
{
    return (uint64_t)clock_now_ns() - reader->lease.heartbeat < (uint64_t)SITE_LEASE_NS;
}

/**
 * The address of the place of @owner, or of a free one, or of the one that has been silent longest;
 * or 0. Two readers may take the same at once. One of them then moves on at its next step.
 */
static uint64_t find_place(uint64_t owner, const struct preload_library *library)
{
    if (library->has_only_ring)
        return PRELOAD_ADDRESS(library, ring.lease);
    struct reader_lease readers[SITE_READERS];
    uint64_t address = PRELOAD_ADDRESS(library, control.readers);
    if (!preload_read(library, address, readers, sizeof(readers)))
        return 0;
    size_t best = owner % SITE_READERS;
    for (size_t i = 0; i < SITE_READERS; i++) {
        if (readers[i].owner == owner)
            return address + i * sizeof(*readers);
        if (readers[i].lease.heartbeat < readers[best].lease.heartbeat)
            best = i;
    }
    return is_held(&readers[best]) ? 0 : address + best * sizeof(*readers);
}

bool preload_lease_is_taken(const struct preload_library *library)
{
    struct reader_lease readers[SITE_READERS];
    bool is_taken =
        !library->has_only_ring &&
        preload_read(library, PRELOAD_ADDRESS(library, control.readers), readers, sizeof(readers));
    for (size_t i = 0; is_taken && i < SITE_READERS; i++)
        is_taken = is_held(&readers[i]);
    return is_taken;
}

static bool write_terms(struct preload_lease *lease, const struct preload_library *library,
                        const struct reader_lease *terms)
{
    uint64_t address = find_place(lease->terms.owner, library);
    size_t size = library->has_only_ring ? sizeof(terms->lease) : sizeof(*terms);
    if (!address || !preload_write(library, address, terms, size))
        return false;
    lease->address = address;
    return true;
}

void preload_lease_note_lapse(struct preload_lease *lease)
{
    int64_t late_ns = clock_now_ns() - lease->renewed_ns - SITE_LEASE_NS;
    if (lease->address && late_ns > 0) {
        lease->lapsed_ns += late_ns;
        lease->renewed_ns += late_ns;
    }
}

bool preload_lease_renew(struct preload_lease *lease, const struct preload_library *library,
                         const struct process *process)
{
    struct site_lease *basics = &lease->terms.lease;
    if (!lease->terms.owner)
        lease->terms.owner = hash_mix((uint64_t)clock_now_ns(), (uint64_t)getpid()) ?: 1;
    /* A daemon may enter its sandbox at any time. */
    if (!basics->heartbeat || basics->may_call_kernel)
        basics->may_call_kernel = !has_seccomp_filter(process);
    preload_lease_note_lapse(lease);
    int64_t now_ns = clock_now_ns();
    basics->heartbeat = (uint64_t)now_ns;
    if (!write_terms(lease, library, &lease->terms))
        return false;
    lease->renewed_ns = now_ns;
    return true;
}

void preload_lease_report(struct preload_lease *lease, const struct preload_library *library,
                          struct site_heads read)
{
    bool is_news = memcmp(&read, &lease->terms.read, sizeof(read)) != 0;
    lease->terms.read = read;
    if (is_news && lease->address && !library->has_only_ring)
        write_terms(lease, library, &lease->terms);
}

void preload_lease_end(struct preload_lease *lease, struct preload_library *library)
{
    if (lease->address && preload_library_is_there(library) &&
        find_place(lease->terms.owner, library) == lease->address)
        write_terms(lease, library, &(struct reader_lease){0});
}
