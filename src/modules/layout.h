/* Which binaries a process has where, at one reading of its mappings. */
#pragma once

#include "elf/ranges.h"
#include "modules/module_cache.h"

/** A module in one process. */
struct loaded_module {
    struct module *module;
    uint64_t start, end;
    uint64_t bias; /* an address in the process less the ELF address */
    bool is_program;
    bool is_displaced; /* its code is not simply mapped from a file of its own */
};

/** What tells whether a loaded module is still there, and since when it has been. */
struct presence {
    struct build_id build_id;
    uint64_t build_id_address;
    uint64_t first_mapping_end;
    ino_t inode;
    uint64_t source_offset, fingerprint;
    bool is_read_displaced;   /* by mapped_binary_read_displaced() */
    uint64_t moved_signature; /* of the moved code that was last compared with its file */
    range_list foreign;       /* where other code has taken the place of its own */
    uint64_t suspect_address; /* of other code that has been met outside those, or 0 */

    int64_t first_seen_ns, last_seen_ns;
    int64_t certain_from_ns;
    bool contested; /* another module has had some of these addresses */
};

/** A zeroed one is empty. */
struct layout {
    VEC(struct loaded_module) modules; /* by address; it is a user of each */
    VEC(struct presence) presences;    /* one for each module */
    uint64_t search_turn;
};

/** What a new layout is made from. */
struct layout_scan {
    const struct process_view *view;
    struct module_cache *cache;
    const struct layout *earlier; /* a module that has stayed keeps its presence from this */
    const struct maps *earlier_maps;
    int64_t now_ns; /* when the other modules count as first seen */
};

struct layout layout_scan(const struct layout_scan *scan);
void layout_free(struct layout *layout, struct module_cache *cache);

/** The module that holds @address, or NULL. */
const struct loaded_module *layout_find(const struct layout *layout, uint64_t address);

/** Whether an address means the same in both. */
bool layout_equal(const struct layout *a, const struct layout *b);

/**
 * Memory can be filled anew with no sign in the mappings. Check that module @index still has its
 * own code at @address, if that is in such memory. If not, it is suspect until the next scan.
 */
void layout_check_code(struct layout *layout, size_t index, const struct process_view *view,
                       uint64_t address);

/** Whether module @index is in the process now. This is cheap, and reads no mappings. */
bool layout_is_still_mapped(const struct layout *layout, size_t index,
                            const struct process_view *view);
