/* The site source for libattach-prof.so. preload_library.h says how its parts fit. */
#include "alloc/preload_footprint.h"
#include "alloc/preload_lease.h"
#include "alloc/preload_ring.h"
#include "util/clock.h"
#include "util/descriptors.h"

struct site_reader {
    const struct alloc_target *target;
    struct preload_library library;
    bool follows_blocks, is_blind;
    struct preload_lease lease;
    struct preload_ring ring;
    struct preload_blocks blocks;
    struct preload_footprint footprint;
};

static struct error *check_program(const struct alloc_target *target,
                                   struct preload_library *library,
                                   const struct site_options *options)
{
    TRY(preload_check_calls(target));
    /* It may pass its calls on, but an empty list of leaks would be believed. */
    if (options->wants_live)
        TRY(preload_check_own_malloc(target->space));
    if (preload_library_is_there(library) && preload_lease_is_taken(library))
        return error_hint(
            error_new(ERROR_FAILURE, "%d other recordings are reading the process", SITE_READERS),
            "end one of them");
    return NULL;
}

static struct error *open_reader(const struct alloc_target *target,
                                 const struct site_options *options, void **reader_ret)
{
    struct preload_library library;
    TRY(preload_library_open(target, &library));
    if (library.memory_fd < 0)
        return NULL;
    struct error *error = check_program(target, &library, options);
    if (error) {
        descriptors_close(&library.memory_fd);
        return error;
    }
    struct site_reader *reader = *reader_ret = MEM_NEW(struct site_reader);
    reader->target = target;
    reader->library = library;
    reader->follows_blocks = options->wants_live && !library.has_only_ring;
    return NULL;
}

static void close_reader(void *state)
{
    struct site_reader *reader = state;
    preload_lease_end(&reader->lease, &reader->library);
    preload_blocks_free(&reader->blocks);
    descriptors_close(&reader->library.memory_fd);
    free(reader);
}

/** Begin with what comes after this moment. */
static bool start(struct site_reader *reader, int64_t now_ns)
{
    /* Only now is it certain that the loader has mapped a sanitizer that is preloaded too. */
    address_space_catch_up(reader->target->space, now_ns);
    AUTO_ERROR struct error *error = preload_check_calls(reader->target);
    reader->is_blind = error;
    if (error || !preload_ring_start(&reader->ring, &reader->library) ||
        (reader->follows_blocks && !preload_blocks_start(&reader->blocks, &reader->library)))
        return false;
    reader->lease.terms.read = reader->ring.read;
    reader->lease.terms.first_serial = reader->blocks.first_serial;
    return true;
}

static bool keep_going(void *state, int64_t now_ns)
{
    (void)now_ns;
    struct site_reader *reader = state;
    return !reader->is_blind && preload_library_is_there(&reader->library) &&
           (reader->lease.address || start(reader, clock_now_ns())) &&
           preload_lease_renew(&reader->lease, &reader->library, reader->target->process);
}

static void collect(void *state, int64_t now_ns, site_sample_list *samples)
{
    struct site_reader *reader = state;
    if (!reader->lease.address || !preload_library_is_there(&reader->library))
        return;
    preload_lease_note_lapse(&reader->lease);
    preload_ring_collect(&reader->ring, &reader->library, now_ns,
                         reader->follows_blocks ? &reader->blocks : NULL, samples);
    preload_lease_report(&reader->lease, &reader->library, reader->ring.read);
}

static bool list_live(void *state, int64_t now_ns, bool is_last, block_id_list *ids)
{
    struct site_reader *reader = state;
    return reader->follows_blocks && reader->lease.address &&
           preload_blocks_list(&reader->blocks, &reader->library, now_ns, is_last, ids);
}

static void get_status(void *state, struct site_status *status_ret)
{
    struct site_reader *reader = state;
    if (reader->library.ring || preload_library_is_there(&reader->library))
        preload_footprint_update(&reader->footprint, &reader->library, reader->target->process);
    status_ret->follows_blocks = reader->follows_blocks && reader->lease.address;
    status_ret->lost_samples = (int64_t)MIN(reader->ring.lost, INT64_MAX);
    status_ret->unfollowed_bytes = reader->blocks.unfollowed_bytes;
    status_ret->lapsed_ns = reader->lease.lapsed_ns;
    status_ret->footprint_bytes = reader->footprint.bytes;
}

const struct site_source site_source_preload = {
    "preload", open_reader, collect, list_live, keep_going, get_status, close_reader,
};
