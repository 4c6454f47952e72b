/* All that a walk needs to know about one address, which takes dozens of reads and so is kept. */
#pragma once

#include "runtime/dotnet/code_map.h"
#include "runtime/dotnet/lifetime.h"
#include "util/hash.h"

#define DOTNET_CACHED_SITES 16384
#define DOTNET_CACHED_METHODS 8192

struct dotnet_site {
    uint64_t address;
    uint64_t epoch;          /* of the lifetimes, in which this holds; 0 if it does for good */
    int64_t certain_from_ns; /* an earlier snapshot may have had other code here */
    enum dotnet_code_kind kind;

    /* The rest is for a method. */
    uint32_t location; /* PROFILE_NONE if it has no name */
    uint64_t entry;
    bool is_in_funclet, follows_call, has_layout;
    struct frame_layout layout;
};

/** Set the first two fields and the process of the third; the rest start zeroed. */
struct dotnet_sites {
    const struct reader_context *context;
    const struct dotnet_layout *layout;
    struct dotnet_lifetimes lifetimes;

    struct int_map collectible; /* the set of the regions in which such code has been */
    struct dotnet_site cache[DOTNET_CACHED_SITES];
    struct dotnet_named_method {
        uint64_t method;
        uint32_t location;
    } methods[DOTNET_CACHED_METHODS];
};

void dotnet_sites_free(struct dotnet_sites *sites);

/** Call for each snapshot. Code can only be proved older than a snapshot by a check before that. */
void dotnet_sites_keep_up(struct dotnet_sites *sites, int64_t time_ns);

/** What is at @address, as of some time after @time_ns. */
struct dotnet_site dotnet_sites_find(struct dotnet_sites *sites, uint64_t address, int64_t time_ns);
