#include "runtime/v8/builtins.h"

#define MAX_LOCATIONS 65536

static struct image *image_of(const struct v8_builtins *builtins)
{
    return builtins->context->module.module->image;
}

void v8_builtins_init(struct v8_builtins *builtins, struct reader_context *context)
{
    *builtins = (struct v8_builtins){.context = context};
    struct image *image = image_of(builtins);
    struct image_symbol block, size;
    uint32_t bytes;
    /* Where the first name exists, the second is that of a pointer to it. */
    if ((image_find_symbol(image, "v8_Default_embedded_blob_code_data_", &block) ||
         image_find_symbol(image, "v8_Default_embedded_blob_code_", &block)) &&
        image_find_symbol(image, "v8_Default_embedded_blob_code_size_", &size) &&
        image_read(image, size.address, &bytes, sizeof(bytes)) == sizeof(bytes)) {
        builtins->start = block.address;
        builtins->size = bytes;
    }
}

void v8_builtins_free(struct v8_builtins *builtins)
{
    int_map_free(&builtins->locations);
}

/** The ELF address of @address if that is in a second mapping of the binary, or else 0. */
static uint64_t find_original(const struct v8_builtins *builtins, uint64_t address)
{
    const struct maps *maps = address_space_maps(builtins->context->space);
    const struct mapping *copy = maps_find(maps, address);
    if (!copy || !copy->inode)
        return 0;
    const struct mapping *first = maps_find(maps, builtins->context->module.start);
    if (!first || first->inode != copy->inode || first->device != copy->device)
        return 0;
    uint64_t offset = address - copy->start + copy->offset;
    size_t count;
    const GElf_Phdr *segments = image_segments(image_of(builtins), &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return segment->p_vaddr + offset - segment->p_offset;
    }
    return 0;
}

uint64_t v8_builtins_find(const struct v8_builtins *builtins, uint64_t address)
{
    const struct loaded_module *module = &builtins->context->module;
    if (address < module->start || address >= module->end)
        return find_original(builtins, address);
    address -= module->bias;
    if (builtins->size)
        return address - builtins->start < builtins->size ? address : 0;
    /* All that a C compiler has made has unwind tables. */
    AUTO_FREE Dwarf_Frame *rules = cfi_find(image_cfi(image_of(builtins)), address);
    return rules ? 0 : address;
}

uint32_t v8_builtins_name(struct v8_builtins *builtins, uint64_t elf_address)
{
    uint64_t location;
    if (int_map_get(&builtins->locations, elf_address, &location))
        return location;
    if (builtins->locations.count == MAX_LOCATIONS)
        int_map_free(&builtins->locations);
    struct image_symbol symbol;
    bool has_name = image_symbol_at(image_of(builtins), elf_address, &symbol);
    location =
        frame_names_machinery(&builtins->context->names, has_name ? symbol.name : "(V8 builtin)");
    int_map_put(&builtins->locations, elf_address, location);
    return location;
}
