/*
 * The code that stacks refer to, with its names, and the texts that go with it. It grows only with
 * the code that is met, so the profiles that one recording gives in turn all share one.
 */
#pragma once

#include "profile/finding.h"
#include "profile/states.h"
#include "profile/unknown.h"

#define CATALOG_KERNEL_PATH "[kernel]"

struct profile_module {
    const char *path;
    const char *build_id; /* in hexadecimal */
    const char *found_in; /* such as "target_root" or "kallsyms"; or NULL */
    const char *alias;    /* the name of the link that a program was started by, or NULL */
};

/** What people call it, or NULL if it has no path. */
const char *profile_module_name(const struct profile_module *module);

struct profile_frame {
    const char *function; /* NULL when unnamed */
    const char *file;
    int64_t line;
    bool inlined;
};

/**
 * One physical frame. It has no frames until it has been named, and may stay without. In the kernel
 * its address is the offset from its symbol.
 */
struct profile_location {
    uint32_t module;
    bool has_address;        /* false for one that a runtime or a foreign file gave by name */
    bool is_return_address;  /* so look up address - 1 */
    uint8_t language;        /* enum language */
    bool is_machinery;       /* the interpreter's or virtual machine's own native code */
    uint64_t address;        /* in the module's ELF addresses, or the process's without a module */
    uint64_t function_start; /* groups the addresses of an unnamed function; 0 if unknown */
    uint32_t first_frame, frame_count; /* in catalog.frames, the innermost inlined call first */
    uint64_t elided_frames; /* bit N: its runtime leaves frame N out of its own tracebacks */
};

#define LOCATION_MAX_ELIDED 64

static inline bool location_elides(const struct profile_location *location, size_t frame)
{
    return frame < LOCATION_MAX_ELIDED && location->elided_frames >> frame & 1;
}

/** Whether it stands for calls in a runtime's language that could not be read. */
static inline bool location_is_unknown_managed(const struct profile_location *location)
{
    return language_is_managed(location->language) && !location->frame_count;
}

struct catalog {
    VEC(struct profile_module) modules;
    VEC(struct profile_frame) frames;
    VEC(struct profile_location) locations;
    struct hash_index location_index;
    struct string_pool strings;
    struct finding_pool findings;
    size_t users;
};

/** An empty one, whose only user is the caller. It is freed when its last user releases it. */
struct catalog *catalog_new(void);
struct catalog *catalog_retain(struct catalog *catalog);
void catalog_release(struct catalog *catalog);

/** The catalog's own copy of @text, or NULL for NULL. Equal texts have equal addresses. */
const char *catalog_intern(struct catalog *catalog, const char *text);

/** Add a module, interning its strings, and return its index. */
uint32_t catalog_add_module(struct catalog *catalog, const struct profile_module *module);

/** The index of the location with this module and address, added without frames if it is new. */
uint32_t catalog_locate(struct catalog *catalog, uint32_t module, uint64_t address,
                        bool is_return_address);

/**
 * Likewise for one without an address that has the module, language and kind of @location, and
 * these @count frames. All but the last of them are marked as inlined.
 */
uint32_t catalog_locate_by_name(struct catalog *catalog, struct profile_location location,
                                const struct profile_frame *frames, size_t count);

/** How many of the @depth @locations of a stack, from the innermost on, are in the kernel. */
size_t catalog_kernel_depth(const struct catalog *catalog, const uint32_t *locations, size_t depth);

/** Give @location these frames, innermost first, interning their strings. */
void catalog_name_location(struct catalog *catalog, uint32_t location,
                           const struct profile_frame *frames, size_t count);

/** Call each module of @catalog as @model calls the one at that path, so that nameless frames pair
 * up. */
void catalog_agree_on_aliases(struct catalog *catalog, const struct catalog *model);
