#include "elf/split_dwarf.h"

#include <dwarf.h>
#include <limits.h>

#include "util/descriptors.h"
#include "util/hash.h"
#include "util/text.h"

/** With this many, or when descriptors run low, all are closed and opened again as needed. */
#define MAX_OPEN_DWO_FILES 512

/** A package of an earlier build holds the units that have not changed, so there may be several. */
#define MAX_PACKAGE_SEARCHES 8

#define MAX_NAME_BYTES_SHOWN 80

struct split_file {
    struct elf_file *file;
    struct dwarf_file dwarf;
    bool was_read; /* since it was last trimmed */
};

struct slot {
    struct split_unit unit;
    struct split_file *file; /* NULL while it is closed */
    bool owns_file, is_missing;
};

struct split_dwarf {
    const struct dwarf_file *binary;
    struct split_finder *finder;
    VEC(struct slot) slots;
    struct int_map slot_positions; /* by the skeleton's offset */
    VEC(struct split_file *) packages;
    size_t package_searches, open_dwo_files;
    const struct split_file *last_file;
    struct error *error;
};

/** One search for one unit. */
struct search {
    struct skeleton skeleton;
    struct slot *slot;
    bool saw_another_build;
    struct error *error; /* of the first candidate that could not be read */
};

struct split_dwarf *split_dwarf_new(const struct dwarf_file *binary, struct split_finder *finder)
{
    struct split_dwarf *split = MEM_NEW(struct split_dwarf);
    split->binary = binary;
    split->finder = finder;
    return split;
}

static void split_file_free(struct split_file *file)
{
    dwarf_file_close(&file->dwarf);
    elf_file_free(file->file);
    free(file);
}
DEFINE_CLEANUP(struct split_file *, split_file_free)

static void close_dwo_files(struct split_dwarf *split)
{
    VEC_FOREACH (slot, &split->slots) {
        if (slot->owns_file) {
            split_unit_close(&slot->unit);
            split_file_free(slot->file);
            *slot = (struct slot){0};
        }
    }
    split->open_dwo_files = 0;
}

void split_dwarf_free(struct split_dwarf *split)
{
    if (!split)
        return;
    close_dwo_files(split);
    VEC_FOREACH (slot, &split->slots)
        split_unit_close(&slot->unit);
    VEC_FOREACH (package, &split->packages)
        split_file_free(*package);
    VEC_FREE(&split->slots);
    VEC_FREE(&split->packages);
    int_map_free(&split->slot_positions);
    error_free(split->error);
    free(split);
}

bool split_dwarf_is_skeleton(Dwarf_Die *entry)
{
    /* Not by its unit's type: libdw misjudges a skeleton of DWARF 4 that has children. */
    return dwarf_hasattr(entry, DW_AT_dwo_name) || dwarf_hasattr(entry, DW_AT_GNU_dwo_name);
}

static const char *read_path(const struct dwarf_file *binary, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr(entry, name, &attribute));
    return text && !dwarf_file_cuts_string(binary, text) && strnlen(text, PATH_MAX) < PATH_MAX
               ? text
               : NULL;
}

static struct bytes section_from_base(const struct dwarf_file *binary, const char *suffix,
                                      Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word base = 0;
    if (dwarf_attr(entry, name, &attribute) && dwarf_formudata(&attribute, &base))
        base = UINT64_MAX;
    return section_from(dwarf_sections_find(binary, suffix), base);
}

static struct skeleton read_skeleton(const struct dwarf_file *binary, Dwarf_Die *entry)
{
    struct skeleton skeleton = {.directory = read_path(binary, entry, DW_AT_comp_dir)};
    Dwarf_Half version = 0;
    /* Asked for the unit's other half as well, libdw would open the path that it names. */
    dwarf_cu_info(entry->cu, &version, NULL, NULL, NULL, &skeleton.id, NULL, NULL);
    Dwarf_Attribute attribute;
    Dwarf_Addr base;
    if (dwarf_formaddr(dwarf_attr(entry, DW_AT_low_pc, &attribute), &base) == 0)
        skeleton.base_address = base;
    if (version >= 5) {
        skeleton.name = read_path(binary, entry, DW_AT_dwo_name);
        skeleton.addresses = section_from_base(binary, "addr", entry, DW_AT_addr_base);
        skeleton.ranges = section_from_base(binary, "rnglists", entry, DW_AT_rnglists_base);
    } else {
        skeleton.name = read_path(binary, entry, DW_AT_GNU_dwo_name);
        skeleton.addresses = section_from_base(binary, "addr", entry, DW_AT_GNU_addr_base);
        skeleton.ranges = section_from_base(binary, "ranges", entry, DW_AT_GNU_ranges_base);
    }
    return skeleton;
}

static bool accept_file(void *context, struct elf_file *candidate)
{
    struct search *search = context;
    AUTO(split_file_freep) struct split_file *file = MEM_NEW(struct split_file);
    file->file = candidate;
    if (!elf_file_has_dwarf(candidate, "info.dwo"))
        return false;
    AUTO_ERROR struct error *error = dwarf_file_open(candidate, DWARF_FOR_SPLIT, &file->dwarf);
    if (error) {
        search->error = search->error ?: TAKE(error);
        return false;
    }
    if (!split_unit_open(&file->dwarf, &search->skeleton, &search->slot->unit)) {
        search->saw_another_build = true;
        return false;
    }
    search->slot->file = TAKE(file);
    return true;
}

/** A folder may hold the packages of many programs, which are not worth unpacking. */
static bool accept_package(void *context, struct elf_file *candidate)
{
    const struct search *search = context;
    GElf_Shdr header;
    size_t size;
    if (elf_file_section(candidate, ".debug_cu_index", &header) &&
        !(header.sh_flags & SHF_COMPRESSED)) {
        AUTO_FREE void *index = elf_file_load_section(candidate, ".debug_cu_index", &size);
        if (!index || !split_package_lists(bytes_from(index, size, 0), search->skeleton.id)) {
            elf_file_free(candidate);
            return false;
        }
    }
    return accept_file(context, candidate);
}

static bool find_in_packages(struct split_dwarf *split, struct search *search)
{
    VEC_FOREACH (package, &split->packages) {
        if (split_unit_open(&(*package)->dwarf, &search->skeleton, &search->slot->unit)) {
            search->slot->file = *package;
            return true;
        }
    }
    struct split_request request = {.accept = accept_package, .context = search};
    if (split->package_searches++ >= MAX_PACKAGE_SEARCHES ||
        !split->finder->find(split->finder, &request))
        return false;
    VEC_PUSH(&split->packages, search->slot->file);
    return true;
}

static bool find_dwo_file(struct split_dwarf *split, struct search *search)
{
    if (split->open_dwo_files < MAX_OPEN_DWO_FILES && descriptors_take_if_plenty())
        descriptors_give_back();
    else
        close_dwo_files(split);
    struct split_request request = {search->skeleton.name, search->skeleton.directory, accept_file,
                                    search};
    search->slot->owns_file = request.name && split->finder->find(split->finder, &request);
    split->open_dwo_files += search->slot->owns_file;
    return search->slot->owns_file;
}

static struct error *explain(struct search *search)
{
    AUTO_FREE char *name =
        mem_strndup(text_base_name(search->skeleton.name ?: "a .dwo file"), MAX_NAME_BYTES_SHOWN);
    if (search->error)
        return error_context(TAKE(search->error), "inlined calls are in %s", name);
    return error_hint(error_new(ERROR_FAILURE, "inlined calls are in %s, which is %s", name,
                                search->saw_another_build ? "of another build" : "missing"),
                      "pass --debug-dir with its .dwo or .dwp files");
}

static void fill_slot(struct split_dwarf *split, Dwarf_Die *entry, struct slot *slot)
{
    struct search search = {read_skeleton(split->binary, entry), .slot = slot};
    slot->is_missing =
        !split->finder || !(find_in_packages(split, &search) || find_dwo_file(split, &search));
    /* With -fsplit-dwarf-inlining the skeleton has the inlined calls too. */
    if (slot->is_missing && !split->error && dwarf_haschildren(entry) <= 0)
        split->error = explain(&search);
    error_free(search.error);
}

const struct split_unit *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *entry)
{
    uint64_t position = split->slots.count;
    if (!int_map_get(&split->slot_positions, dwarf_dieoffset(entry), &position)) {
        int_map_put(&split->slot_positions, dwarf_dieoffset(entry), position);
        VEC_PUSH(&split->slots, (struct slot){0});
    }
    struct slot *slot = &split->slots.items[position];
    if (!slot->file && !slot->is_missing)
        fill_slot(split, entry, slot);
    if (slot->file && !elf_file_is_intact(slot->file->file)) {
        if (!split->error)
            split->error = error_new(ERROR_FAILURE, "a file with inlined calls was overwritten");
        split->last_file = NULL;
        return NULL;
    }
    split->last_file = slot->file;
    if (!slot->file)
        return NULL;
    slot->file->was_read = true;
    return &slot->unit;
}

bool split_dwarf_is_intact(const struct split_dwarf *split)
{
    return !split->last_file || elf_file_is_intact(split->last_file->file);
}

const struct error *split_dwarf_error(const struct split_dwarf *split)
{
    return split->error;
}

void split_dwarf_trim(struct split_dwarf *split)
{
    VEC_FOREACH (slot, &split->slots) {
        if (slot->file && slot->file->was_read) {
            dwarf_file_trim(&slot->file->dwarf);
            slot->file->was_read = false;
        }
    }
}
