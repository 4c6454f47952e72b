#include "runtime/python/codes.h"

#include "runtime/python/lines.h"
#include "util/text.h"

#define WORD sizeof(uint64_t)
#define STRING_WORDS 24
#define MAX_TABLE_BYTES (4 * MIB)
#define MAX_BYTECODE_COPIES 65536

/* Beyond either of these, all are forgotten. */
#define MAX_KNOWN_CODES 32768
#define MAX_KNOWN_TABLE_BYTES (16 * MIB)

struct python_code {
    const char *function, *file; /* the catalog's */
    int32_t first_line;
    uint32_t table_size;
    uint8_t *table; /* NULL if the object was gone before that could be read */
};

static struct plan_window code_window(const struct python_layout *layout)
{
    uint8_t first = (layout->header + PYTHON_TYPE) / WORD;
    uint16_t last = MAX(MAX(layout->file, layout->name), MAX(layout->lines, layout->first_line));
    return (struct plan_window){first, last / WORD + 1 - first};
}

struct plan_list python_codes_list(const struct python_layout *layout)
{
    return (struct plan_list){
        .kept_words = {layout->back / WORD, layout->code / WORD, layout->position / WORD,
                       (layout->owner ?: layout->back) / WORD},
        .object = code_window(layout),
        .object_type = layout->code_type,
        .part_words = {layout->name / WORD, layout->file / WORD},
        .part = {code_window(layout).first_word, STRING_WORDS},
    };
}

static void forget_codes(struct python_codes *codes)
{
    VEC_FOREACH (code, &codes->known)
        free(code->table);
    VEC_FREE(&codes->known);
    int_map_free(&codes->by_contents);
    int_map_free(&codes->locations);
    codes->table_bytes = 0;
}

void python_codes_free(struct python_codes *codes)
{
    forget_codes(codes);
    list_objects_free(&codes->objects);
    list_objects_free(&codes->strings);
}

void python_codes_begin(struct python_codes *codes, const struct snapshot *snapshot)
{
    if (codes->known.count > MAX_KNOWN_CODES || codes->table_bytes > MAX_KNOWN_TABLE_BYTES)
        forget_codes(codes);
    list_objects_open(&codes->objects, snapshot_find_extra(snapshot, EXTRA_LIST_OBJECTS),
                      code_window(codes->heap.layout).words);
    list_objects_open(&codes->strings, snapshot_find_extra(snapshot, EXTRA_LIST_PARTS),
                      STRING_WORDS);
}

/** The start of a string, from its type on. */
struct string_start {
    uint64_t address;
    struct python_text text;
    size_t skipped, size; /* the bytes before its characters, and those of them that are here */
    unsigned char bytes[STRING_WORDS * WORD];
};

/** All that tells one code object from the next at its address. */
struct code_start {
    uint64_t address, table, hash;
    int32_t first_line;
    struct string_start name, file;
};

/** From @copies if they have it, which for a stack of very many functions they may not. */
static bool read_start(struct python_codes *codes, const struct list_objects *copies,
                       uint64_t address, void *buffer, size_t size)
{
    const void *copy = copies ? list_objects_find(copies, address) : NULL;
    if (copy)
        memcpy(buffer, copy, size);
    else
        memset(buffer, 0, size);
    return copy ||
           process_read_some(codes->heap.remote->process,
                             address + codes->heap.layout->header + PYTHON_TYPE, buffer, size);
}

static bool read_string(struct python_codes *codes, const struct list_objects *copies,
                        uint64_t address, struct string_start *string, uint64_t *hash)
{
    const struct python_layout *layout = codes->heap.layout;
    if (!read_start(codes, copies, address, string->bytes, sizeof(string->bytes)) ||
        !python_string_shape(layout, string->bytes, &string->text))
        return false;
    string->address = address;
    string->skipped = string->text.offset - layout->header - PYTHON_TYPE;
    string->size =
        MIN(string->text.length * string->text.width, sizeof(string->bytes) - string->skipped);
    *hash = hash_mix(hash_mix(*hash, address), string->text.length);
    *hash = hash_bytes(*hash, string->bytes + string->skipped, string->size);
    return true;
}

/** As it was at the stop or, with @is_now, as it is. */
static bool read_code(struct python_codes *codes, uint64_t address, bool is_now,
                      struct code_start *code)
{
    const struct python_layout *layout = codes->heap.layout;
    const struct list_objects *strings = is_now ? NULL : &codes->strings;
    struct plan_window window = code_window(layout);
    uint64_t words[PLAN_MAX_READ_WORDS];
    if (!read_start(codes, is_now ? NULL : &codes->objects, address, words + window.first_word,
                    window.words * WORD) ||
        words[window.first_word] != layout->code_type)
        return false;
    code->address = address;
    code->table = words[layout->lines / WORD];
    code->first_line = (int32_t)(words[layout->first_line / WORD] >> layout->first_line % WORD * 8);
    code->hash = hash_mix(hash_mix(hash_mix(0, address), code->table), code->first_line);
    return read_string(codes, strings, words[layout->name / WORD], &code->name, &code->hash) &&
           read_string(codes, strings, words[layout->file / WORD], &code->file, &code->hash);
}

static bool is_whole(const struct string_start *string)
{
    return string->size == string->text.length * string->text.width;
}

static char *text_of(struct python_codes *codes, const struct string_start *string)
{
    if (!is_whole(string))
        return python_string(codes->heap, string->address);
    return text_from_units(string->bytes + string->skipped, string->text.length,
                           string->text.width);
}

/** A small object stays intact, but for a link to the next free one in place of its count of users.
 */
static bool is_freed(struct python_codes *codes, uint64_t object)
{
    uint64_t count = remote_word(codes->heap.remote, object);
    return !codes->heap.layout->header && (!count || (uint16_t)(count >> 32));
}

/** What the stop did not copy counts only if the object is still the same afterwards. */
static struct python_code learn_code(struct python_codes *codes, const struct code_start *start)
{
    struct remote *remote = codes->heap.remote;
    uint64_t table = start->table + codes->heap.layout->header;
    remote_forget(remote);
    uint64_t size = remote_word(remote, table + PYTHON_LENGTH);
    AUTO_FREE uint8_t *bytes = remote_copy(remote, table + PYTHON_BYTES, size, MAX_TABLE_BYTES);
    AUTO_FREE char *name = text_of(codes, &start->name), *file = text_of(codes, &start->file);
    struct code_start now = {0};
    bool lasts = bytes && read_code(codes, start->address, true, &now) && now.hash == start->hash &&
                 !is_freed(codes, start->address);
    codes->table_bytes += lasts ? size : 0;
    struct catalog *catalog = codes->names->catalog;
    return (struct python_code){
        .function = lasts || is_whole(&start->name) ? catalog_intern(catalog, name) : NULL,
        .file = lasts || is_whole(&start->file) ? catalog_intern(catalog, file) : NULL,
        .first_line = start->first_line,
        .table_size = size,
        .table = lasts ? TAKE(bytes) : NULL,
    };
}

/** In bytes from the start of the bytecode. Before the first instruction it is negative. */
static int64_t bytecode_offset(struct python_codes *codes, const struct python_frame *frame,
                               uint64_t code)
{
    const struct python_layout *layout = codes->heap.layout;
    if (layout->minor < 11)
        return (int64_t)(int32_t)frame->position * (layout->minor == 10 ? 2 : 1);
    /* When free-threaded, each thread runs a copy of its own. */
    uint32_t copy = layout->copy_index ? frame->flags >> layout->copy_index % WORD * 8 : 0;
    if (!copy || copy >= MAX_BYTECODE_COPIES)
        return (int64_t)(frame->position - code - layout->bytecode);
    struct remote *remote = codes->heap.remote;
    uint64_t copies = remote_word(remote, code + layout->bytecode_copies);
    return (int64_t)(frame->position - remote_word(remote, copies + (1 + copy) * WORD));
}

static int64_t line_of(const struct python_code *code, int minor, int64_t offset)
{
    if (!code->table || offset < -2)
        return 0;
    if (offset < 0)
        return code->first_line;
    return python_line_at(bytes_from(code->table, code->table_size, 0), minor, code->first_line,
                          offset);
}

uint32_t python_codes_locate(struct python_codes *codes, const struct python_frame *frame)
{
    struct code_start start = {0};
    if (!read_code(codes, frame->code & ~LIST_POINTER_TAGS, false, &start))
        return frame_names_unknown(codes->names);
    uint64_t position = codes->known.count, location;
    if (!int_map_get(&codes->by_contents, start.hash, &position)) {
        VEC_PUSH(&codes->known, learn_code(codes, &start));
        int_map_put(&codes->by_contents, start.hash, position);
    }
    const struct python_code *code = &codes->known.items[position];
    if (!code->function)
        return frame_names_unknown(codes->names);
    int64_t offset = bytecode_offset(codes, frame, start.address);
    uint64_t key = hash_mix(position << 40, offset);
    if (!int_map_get(&codes->locations, key, &location)) {
        int64_t line = line_of(code, codes->heap.layout->minor, offset);
        struct profile_frame call = {code->function, code->file, line ?: PROFILE_UNKNOWN, false};
        location = frame_names_add(codes->names, PROFILE_NONE, &call, 1);
        int_map_put(&codes->locations, key, location);
        codes->table_bytes += 4 * WORD;
    }
    return location;
}
