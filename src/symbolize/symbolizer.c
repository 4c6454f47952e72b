#include "symbolize/symbolizer.h"

#include "elf/cfi.h"
#include "elf/dwarf_index.h"
#include "elf/functions.h"
#include "elf/plt.h"
#include "runtime/table.h"
#include "symbolize/demangle.h"

/** How far from a symbol without a size its code is looked for. */
#define MAX_UNSIZED_FUNCTION_BYTES 512

struct symbolizer {
    struct image *image;
    struct dwarf_index *dwarf;
    struct error *dwarf_error;
    bool tried_dwarf;
    unsigned demangling_timeouts;
};

struct symbolizer *symbolizer_new(struct image *image)
{
    struct symbolizer *symbolizer = MEM_NEW(struct symbolizer);
    symbolizer->image = image;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    dwarf_index_free(symbolizer->dwarf);
    error_free(symbolizer->dwarf_error);
    free(symbolizer);
}

static struct dwarf_index *get_dwarf(struct symbolizer *symbolizer)
{
    if (!symbolizer->tried_dwarf && image_dwarf_file(symbolizer->image))
        symbolizer->dwarf_error = dwarf_index_open(symbolizer->image, &symbolizer->dwarf);
    symbolizer->tried_dwarf = true;
    return symbolizer->dwarf;
}

/** Hand-written functions often lack a size. Then CFI, or a path through the code, must vouch. */
static bool extends_to(struct image *image, const struct image_symbol *symbol, uint64_t address,
                       bool is_return)
{
    if (symbol->size)
        return false;
    uint64_t start = cfi_function_start(image_cfi(image), address - is_return);
    if (start)
        return start == symbol->address;
    struct code_reader code = image_code(image);
    struct entry_trace trace;
    return image_machine(image) && image_has_full_symbols(image) &&
           ((address - symbol->address <= MAX_UNSIZED_FUNCTION_BYTES &&
             image_machine(image)->trace_from_entry(&code, symbol->address, address, &trace)) ||
            functions_start(image, address - is_return) == symbol->address);
}

static bool find_symbol(struct image *image, uint64_t address, bool is_return,
                        struct image_symbol *symbol_ret)
{
    return image_symbol_before(image, address - is_return, symbol_ret) &&
           (symbol_covers(symbol_ret, address - is_return) ||
            extends_to(image, symbol_ret, address, is_return));
}

static void find_native_frames(struct symbolizer *symbolizer, uint64_t address, bool is_return,
                               source_frames *frames)
{
    struct dwarf_index *dwarf = get_dwarf(symbolizer);
    bool described = dwarf && dwarf_index_frames(dwarf, address - is_return, frames);
    struct image_symbol symbol;
    if (!find_symbol(symbolizer->image, address, is_return, &symbol))
        return;
    if (!described)
        VEC_PUSH(frames, (struct source_frame){0});
    /*
     * The symbol wins: DWARF has glibc's internal names, and none with scopes for static C++. But
     * of functions that the linker folded, the name has to be that of the one whose lines these
     * are.
     */
    struct source_frame *frame = &frames->items[frames->count - 1];
    if (!frame->function || !image_has_peer(symbolizer->image, &symbol, frame->function))
        frame->function = symbol.name;
}

static const char *intern_path(struct catalog *catalog, const struct source_frame *frame)
{
    /* A relative directory comes from a prefix map, and the file's name includes it already. */
    if (!frame->file || frame->file[0] == '/' || !frame->directory || frame->directory[0] != '/')
        return frame->file;
    AUTO_FREE char *path = mem_printf("%s/%s", frame->directory, frame->file);
    return catalog_intern(catalog, path);
}

static bool has_function(const struct catalog *catalog, const struct profile_location *location)
{
    return location->frame_count &&
           catalog->frames.items[location->first_frame + location->frame_count - 1].function;
}

static void store_frames(struct symbolizer *symbolizer, struct catalog *catalog, uint32_t index,
                         const source_frames *frames, bool mangled)
{
    const struct profile_location *known = &catalog->locations.items[index];
    if (has_function(catalog, known) &&
        !(frames->items[frames->count - 1].function && frames->items[0].file &&
          frames->count >= known->frame_count))
        return;
    AUTO_VEC VEC(struct profile_frame) named = {0};
    uint64_t elided = 0;
    VEC_FOREACH (frame, frames) {
        if (frame->is_elided && named.count < LOCATION_MAX_ELIDED)
            elided |= UINT64_C(1) << named.count;
        AUTO_FREE char *readable =
            frame->function && mangled
                ? demangle_one_of_many(frame->function, &symbolizer->demangling_timeouts)
                : NULL;
        struct profile_frame stored = {
            .function = readable ? catalog_intern(catalog, readable) : frame->function,
            .file = intern_path(catalog, frame),
            .line =
                frame->line && frame->line <= INT32_MAX ? (int64_t)frame->line : PROFILE_UNKNOWN,
            .inlined = named.count + 1 < frames->count,
        };
        VEC_PUSH(&named, stored);
    }
    catalog_name_location(catalog, index, named.items, named.count);
    catalog->locations.items[index].elided_frames = elided;
}

static bool name_plt_entry(struct symbolizer *symbolizer, struct catalog *catalog, uint32_t index)
{
    struct profile_location *location = &catalog->locations.items[index];
    struct plt_entry entry;
    if (!plt_find(symbolizer->image, location->address - location->is_return_address, &entry))
        return false;
    location->function_start = entry.start;
    if (entry.target) {
        AUTO_FREE char *target =
            demangle_one_of_many(entry.target, &symbolizer->demangling_timeouts);
        AUTO_FREE char *name = mem_printf("%s@plt", target);
        struct profile_frame frame = {.function = name, .line = PROFILE_UNKNOWN};
        catalog_name_location(catalog, index, &frame, 1);
    }
    return true;
}

static void find_names(struct symbolizer *symbolizer, struct catalog *catalog, uint32_t index)
{
    struct image *image = symbolizer->image;
    struct profile_location *location = &catalog->locations.items[index];
    if (!location->language)
        location->language = LANGUAGE_NATIVE;
    if (name_plt_entry(symbolizer, catalog, index))
        return;

    uint64_t address = location->address - location->is_return_address;
    AUTO_VEC source_frames frames = {0};
    const struct runtime *runtime = runtime_that_compiled(image);
    bool is_native = !runtime || !runtime->name_frames(image, address, &frames);
    if (is_native)
        find_native_frames(symbolizer, location->address, location->is_return_address, &frames);
    else
        location->language = runtime->language;
    if (frames.count)
        store_frames(symbolizer, catalog, index, &frames, is_native);
    if (!has_function(catalog, location) && !location->function_start)
        location->function_start = functions_start(image, address);
}

void symbolizer_name(struct symbolizer *symbolizer, struct catalog *catalog, uint32_t index)
{
    find_names(symbolizer, catalog, index);
    struct profile_location *location = &catalog->locations.items[index];
    size_t end = location->first_frame + location->frame_count;
    location->is_machinery = runtimes_own_function(
        symbolizer->image, location->frame_count ? catalog->frames.items[end - 1].function : NULL);
}

const struct error *symbolizer_dwarf_error(const struct symbolizer *symbolizer)
{
    return symbolizer->dwarf ? dwarf_index_split_error(symbolizer->dwarf) : symbolizer->dwarf_error;
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
    if (symbolizer->dwarf)
        dwarf_index_trim(symbolizer->dwarf);
}
