/* How an image comes by its .dwo and .dwp files, which may be thousands, when it needs them. */
#pragma once

#include "elf/file.h"

struct split_request {
    const char *name;      /* of a .dwo file, as the binary has it; NULL for a package */
    const char *directory; /* to which that is relative, or NULL */

    /** Takes over @file, and tells whether it is the right one. */
    bool (*accept)(void *context, struct elf_file *file);
    void *context;
};

struct split_finder {
    /** Offer the files that @request may mean, until one is accepted. */
    bool (*find)(struct split_finder *finder, const struct split_request *request);
    void (*free)(struct split_finder *finder);
};
