/*
 * Whether the code that is at an address now was there when a snapshot was taken. Dynamic methods
 * and collectible assemblies are freed, their addresses are reused within milliseconds, and nothing
 * in the process says when. But only the finalizer thread frees them, so code is certain for as
 * long as that thread has slept. Code that has outlasted many of its runs is taken to be lasting.
 */
#pragma once

#include "proc/process.h"

#define DOTNET_SIGHTINGS 4096
#define DOTNET_NEVER INT64_MAX

/** Set the first field; the rest start zeroed. */
struct dotnet_lifetimes {
    struct process *process;

    pid_t finalizer; /* 0 until it has been found */
    int64_t next_search_ns;
    int64_t runs; /* how often it has been on a core */
    int64_t checked_ns;
    int64_t asleep_since_ns; /* or DOTNET_NEVER */
    uint64_t epoch;          /* changes whenever code may have been freed; 0 before any check */

    bool saw_replacement;
    struct dotnet_sighting {
        uint64_t entry, identity;
        int64_t runs, first_ns;
        uint32_t survived; /* how often it was seen again after the finalizer had run */
    } sightings[DOTNET_SIGHTINGS];
};

/** Check on the finalizer thread, unless that was done after @time_ns. */
void dotnet_lifetimes_check(struct dotnet_lifetimes *lifetimes, int64_t time_ns);

/**
 * Note that code with @identity has just been read at @entry, and the finalizer checked on after
 * that. Returns from when on the code is taken to have been there, which may be DOTNET_NEVER.
 */
int64_t dotnet_lifetimes_sight(struct dotnet_lifetimes *lifetimes, uint64_t entry,
                               uint64_t identity);
