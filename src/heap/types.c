#include "heap/types.h"

#include "symbolize/demangle.h"
#include "util/text.h"

#define WORD sizeof(uint64_t)
#define MAX_MANGLED_BYTES 4096
#define PIECE_BYTES 256

struct vtable_prefix {
    uint64_t offset_to_top, type_info;
};

struct type_info {
    uint64_t vtable, name;
};

static bool read_exactly(const struct code_reader *binaries, uint64_t address, void *buffer,
                         size_t size)
{
    return binaries->read(binaries->source, address, buffer, size) == size;
}

static bool read_string(const struct code_reader *binaries, uint64_t address,
                        char text[MAX_MANGLED_BYTES])
{
    for (size_t done = 0, got; done < MAX_MANGLED_BYTES; done += got) {
        size_t wanted = PIECE_BYTES - (address + done) % PIECE_BYTES;
        got = binaries->read(binaries->source, address + done, text + done,
                             MIN(wanted, MAX_MANGLED_BYTES - done));
        if (!got || memchr(text + done, '\0', got))
            return got;
    }
    return false;
}

/** False unless @vtable is that of a whole object. */
static bool read_type_info(const struct code_reader *binaries, uint64_t vtable,
                           struct type_info *info_ret)
{
    struct vtable_prefix prefix;
    return read_exactly(binaries, vtable - sizeof(prefix), &prefix, sizeof(prefix)) &&
           !prefix.offset_to_top && prefix.type_info % WORD == 0 &&
           read_exactly(binaries, prefix.type_info, info_ret, sizeof(*info_ret));
}

/** A type_info is an object too, and says in the same way what it is. */
static bool describes_class(const struct code_reader *binaries, const struct type_info *info)
{
    struct type_info own;
    char name[MAX_MANGLED_BYTES];
    return read_type_info(binaries, info->vtable, &own) && read_string(binaries, own.name, name) &&
           text_starts_with(name, "N10__cxxabiv1") && text_ends_with(name, "class_type_infoE");
}

/** The length of the template argument that @text starts with. */
static size_t argument_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth || text[length] != ','); length++)
        depth += (strchr("<({", text[length]) != NULL) - (strchr(">)}", text[length]) != NULL);
    return length;
}

/** std::make_shared puts the object in a control block, whose name would bury the object's. */
static char *unwrap_shared(const char *name)
{
    static const char *const wrappers[] = {"std::_Sp_counted_ptr_inplace<",
                                           "std::__1::__shared_ptr_emplace<"};
    for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
        if (!text_starts_with(name, wrappers[i]))
            continue;
        const char *argument = name + strlen(wrappers[i]);
        size_t length = argument_length(argument);
        if (argument[length] == ',')
            return mem_printf("%.*s [make_shared]", (int)length, argument);
    }
    return mem_strdup(name);
}

/** A name that cannot be demangled is still the type's own, and is kept as it is. */
static char *readable_name(const char *mangled)
{
    static const char lead[] = "vtable for ";
    AUTO_FREE char *symbol = mem_printf("_ZTV%s", mangled);
    AUTO_FREE char *readable = demangle(symbol);
    return text_starts_with(readable, lead) ? unwrap_shared(readable + strlen(lead))
                                            : mem_strdup(mangled);
}

char *types_name_by_rtti(const struct code_reader *binaries, uint64_t vtable)
{
    struct type_info info;
    char name[MAX_MANGLED_BYTES];
    if (!read_type_info(binaries, vtable, &info) || !describes_class(binaries, &info) ||
        !read_string(binaries, info.name, name))
        return NULL;
    /* GCC marks the types that are private to one source file. */
    const char *mangled = name + (*name == '*');
    return *mangled ? readable_name(mangled) : NULL;
}

/** A page that the loader has written to is never absent, so the file is right about the others. */
static size_t read_binaries(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct type_namer *namer = source;
    const struct loaded_module *module = address_space_find(namer->space, address);
    uint64_t page_size = namer->memory->page_size;
    for (size_t done = 0, length; done < size; done += length) {
        uint64_t at = address + done;
        char *piece = (char *)buffer + done;
        length = MIN(size - done, page_size - at % page_size);
        enum page_state state =
            module ? namer->memory->read(namer->memory->context, at, piece, length) : PAGE_LOST;
        if (state == PAGE_LOST || (state == PAGE_ABSENT && !module->module->image))
            return done;
        size_t got = state == PAGE_ABSENT
                         ? image_read(module->module->image, at - module->bias, piece, length)
                         : length;
        if (got < length)
            return done + got;
    }
    return size;
}

static char *name_by_symbol(const struct type_namer *namer, const struct code_reader *binaries,
                            uint64_t vtable)
{
    const struct loaded_module *module = address_space_find(namer->space, vtable);
    struct vtable_prefix prefix;
    struct image_symbol symbol;
    if (!module || !module->module->image ||
        !read_exactly(binaries, vtable - sizeof(prefix), &prefix, sizeof(prefix)) ||
        prefix.offset_to_top || prefix.type_info ||
        !image_symbol_at(module->module->image, vtable - module->bias, &symbol) ||
        vtable - module->bias - symbol.address < sizeof(prefix) ||
        !text_starts_with(symbol.name, "_ZTV"))
        return NULL;
    return readable_name(symbol.name + strlen("_ZTV"));
}

char *types_name(void *namer, uint64_t vtable)
{
    struct code_reader binaries = {read_binaries, namer};
    return types_name_by_rtti(&binaries, vtable) ?: name_by_symbol(namer, &binaries, vtable);
}
