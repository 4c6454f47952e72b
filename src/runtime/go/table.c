#include "runtime/go/table.h"

#include <ctype.h>

#include "runtime/go/module_data.h"
#include "util/bytes.h"
#include "util/text.h"

#define MAX_SEARCHED_BYTES (64 * KIB) /* of one function */
#define FIRST_FUNCTIONS 8192          /* among which are the runtime's, some of them wrappers */
#define MAX_OPERANDS 256
#define WITNESS_TREES 32
#define NO_TREE UINT32_MAX

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_SP_WRITE = 2,
    FLAG_ASSEMBLY = 4,
};
enum {
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3
};

/** Byte offsets in a function's record, runtime._func. */
enum {
    FUNCTION_NAME = 4,
    FUNCTION_FRAME_SIZES = 16,
    FUNCTION_FILES = 20,
    FUNCTION_LINES = 24,
    FUNCTION_PCDATA_COUNT = 28,
    FUNCTION_UNIT = 32,
};

/** What differs between versions. */
struct format {
    uint32_t magic;
    size_t function_size; /* its last four bytes are an id, flags, padding and a funcdata count */
    size_t call_size, call_id, call_name, call_parent_pc; /* runtime.inlinedCall */
};

static const struct format formats[] = {
    {GO_MAGIC_1_18, 40, 20, 2, 12, 16},
    {GO_MAGIC_1_20, 44, 16, 0, 4, 8},
};

struct go_table {
    const struct elf_file *file;
    const struct format *format;
    uint8_t *bytes; /* followed by a NUL */
    size_t size;
    uint64_t header[GO_HEADER_WORDS];
    uint64_t text;
    uint64_t funcdata;  /* the address from which inline trees are found, or 0 */
    uint8_t wrapper_id; /* that of the functions that the compiler makes up, or 0 */
};

struct function {
    uint64_t record; /* its offset in the table */
    uint64_t entry, end;
};

static uint64_t read_number(const struct go_table *table, uint64_t offset, size_t size)
{
    struct bytes bytes = bytes_from(table->bytes, table->size, offset);
    return bytes_unsigned(&bytes, size);
}

static uint32_t read_u32(const struct go_table *table, uint64_t offset)
{
    return read_number(table, offset, sizeof(uint32_t));
}

/** The string that starts at @offset of the part @part, or NULL if none starts there. */
static const char *read_string(const struct go_table *table, int part, uint32_t offset)
{
    uint64_t at = table->header[part] + offset;
    if (!at || at >= table->size || !table->bytes[at] || (offset && table->bytes[at - 1]))
        return NULL;
    return (const char *)table->bytes + at;
}

/** The index is pairs of an entry and a record's offset, and then the end of the last function. */
static struct function function_at(const struct go_table *table, size_t position)
{
    uint64_t index = table->header[GO_HEADER_FUNCTIONS], pair = index + position * 8;
    return (struct function){index + read_u32(table, pair + 4), table->text + read_u32(table, pair),
                             table->text + read_u32(table, pair + 8)};
}

static uint8_t function_id(const struct go_table *table, const struct function *function)
{
    return read_number(table, function->record + table->format->function_size - 4, 1);
}

/** Ids are renumbered in many releases, but that of wrappers is always the highest. */
static void find_wrapper_id(struct go_table *table)
{
    for (size_t i = 0; i < MIN(table->header[GO_HEADER_FUNCTION_COUNT], FIRST_FUNCTIONS); i++) {
        struct function function = function_at(table, i);
        table->wrapper_id = MAX(table->wrapper_id, function_id(table, &function));
    }
}

static void free_table(void *opaque)
{
    struct go_table *table = opaque;
    free(table->bytes);
    free(table);
}
DEFINE_CLEANUP(struct go_table *, free_table)

struct inlined_call {
    uint32_t name, parent_pc; /* offsets, among the names and from the function's entry */
    uint8_t id;
};

/** Where the function's tree of inlined calls is, counting from `funcdata`; or NO_TREE. */
static uint32_t tree_offset(const struct go_table *table, const struct function *function)
{
    uint64_t arrays = function->record + table->format->function_size;
    if (read_number(table, arrays - 1, 1) <= FUNCDATA_INLINE_TREE)
        return NO_TREE;
    uint64_t pcdata_count = read_u32(table, function->record + FUNCTION_PCDATA_COUNT);
    return read_u32(table, arrays + (pcdata_count + FUNCDATA_INLINE_TREE) * 4);
}

/** False unless the call @index of the function has a name, and a place in that function. */
static bool read_call(const struct go_table *table, uint64_t funcdata,
                      const struct function *function, int32_t index, struct inlined_call *call_ret)
{
    const struct format *format = table->format;
    uint32_t tree = tree_offset(table, function), words[5];
    if (!funcdata || tree == NO_TREE ||
        elf_file_read_address(table->file, funcdata + tree + index * format->call_size, words,
                              format->call_size) != format->call_size)
        return false;
    *call_ret =
        (struct inlined_call){words[format->call_name / 4], words[format->call_parent_pc / 4],
                              ((const uint8_t *)words)[format->call_id]};
    return call_ret->parent_pc < function->end - function->entry &&
           read_string(table, GO_HEADER_NAMES, call_ret->name);
}

/** Whether the first trees make sense if they count from @funcdata. Mere zeros do not. */
static bool leads_to_trees(const struct go_table *table, uint64_t funcdata)
{
    size_t trees = 0, named = 0,
           count = MIN(table->header[GO_HEADER_FUNCTION_COUNT], FIRST_FUNCTIONS);
    for (size_t i = 0; i < count && trees < WITNESS_TREES; i++) {
        struct function function = function_at(table, i);
        struct inlined_call call;
        if (tree_offset(table, &function) == NO_TREE)
            continue;
        if (!read_call(table, funcdata, &function, 0, &call))
            return false;
        trees++;
        named += call.name != 0;
    }
    return !trees || named > trees / 2;
}

static void *open_table(struct image *image)
{
    struct go_module_data data;
    if (!go_module_data_find(image, &data))
        return NULL;
    AUTO(free_tablep) struct go_table *table = MEM_NEW(struct go_table);
    table->file = image_file(image);
    table->size = data.table_size;
    table->text = data.text;
    table->bytes = elf_file_load_address(table->file, data.table, data.table_size);
    memcpy(table->header, data.header, sizeof(table->header));
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (formats[i].magic == (uint32_t)data.header[0])
            table->format = &formats[i];
    }
    if (!table->bytes || table->size < sizeof(table->header) ||
        table->header[GO_HEADER_FUNCTION_COUNT] > table->size)
        return NULL;
    /* The record's field `gofunc` has moved in Go 1.20 and 1.27, so each place is tried. */
    for (size_t i = 0; i < GO_MODULE_LATER_WORDS && !table->funcdata; i++) {
        if (leads_to_trees(table, data.later_words[i]))
            table->funcdata = data.later_words[i];
    }
    find_wrapper_id(table);
    return TAKE(table);
}

const struct go_table *go_table_of(struct image *image)
{
    static const struct image_extension extension = {open_table, free_table};
    return image_extension(image, &extension);
}

bool go_table_has_inlined_calls(const struct go_table *table)
{
    return table->funcdata;
}

static bool find_function(const struct go_table *table, uint64_t address,
                          struct function *function_ret)
{
    size_t low = 0, high = table ? table->header[GO_HEADER_FUNCTION_COUNT] : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        *function_ret = function_at(table, middle);
        if (address < function_ret->entry)
            high = middle;
        else if (address >= function_ret->end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

/** Look @address up in the run-length coded values to which the record's @field leads, or -1. */
static int32_t find_value(const struct go_table *table, const struct function *function,
                          uint64_t field, uint64_t address)
{
    uint32_t offset = read_u32(table, function->record + field);
    struct bytes runs =
        bytes_from(table->bytes, table->size, table->header[GO_HEADER_VALUES] + offset);
    uint64_t instruction_size = table->bytes[6];
    uint32_t value = UINT32_MAX;
    for (uint64_t pc = function->entry; offset && !runs.overrun;) {
        uint32_t zigzag = bytes_varint(&runs);
        if (!zigzag && pc != function->entry)
            break;
        value += (zigzag >> 1) ^ -(zigzag & 1);
        pc += bytes_varint(&runs) * instruction_size;
        if (address < pc)
            return (int32_t)value;
    }
    return -1;
}

static const char *function_name(const struct go_table *table, const struct function *function)
{
    return read_string(table, GO_HEADER_NAMES, read_u32(table, function->record + FUNCTION_NAME));
}

/** Which of the function's inlined calls @address is in, or -1. */
static int32_t find_inlined_call(const struct go_table *table, const struct function *function,
                                 uint64_t address)
{
    if (read_u32(table, function->record + FUNCTION_PCDATA_COUNT) <= PCDATA_INLINE_INDEX)
        return -1;
    return find_value(table, function, table->format->function_size + PCDATA_INLINE_INDEX * 4,
                      address);
}

bool go_table_function(const struct go_table *table, uint64_t address,
                       struct go_function *function_ret)
{
    struct function function;
    if (!find_function(table, address, &function))
        return false;
    unsigned flags = read_number(table, function.record + table->format->function_size - 3, 1);
    *function_ret = (struct go_function){
        .name = function_name(table, &function),
        .entry = function.entry,
        .frame_size = find_value(table, &function, FUNCTION_FRAME_SIZES, address),
        .is_in_inlined_call = find_inlined_call(table, &function, address) >= 0,
        .is_outermost = flags & FLAG_TOP_FRAME,
        .writes_sp = flags & FLAG_SP_WRITE,
        .is_hand_written = flags & FLAG_ASSEMBLY,
    };
    return function_ret->name;
}

bool go_function_is_runtime(const struct go_function *function)
{
    return text_starts_with(function->name, "runtime.") ||
           text_starts_with(function->name, "internal/runtime/");
}

bool go_function_is_scheduler(const struct go_function *function)
{
    return go_function_is(function, "runtime.goschedImpl") ||
           go_function_is(function, "runtime.preemptPark");
}

bool go_function_interrupts(const struct go_function *function)
{
    return go_function_is(function, "runtime.asyncPreempt") ||
           go_function_is(function, "runtime.sigpanic") ||
           go_function_is(function, "runtime.sigpanic0"); /* which jumps to that */
}

/**
 * Go's tracebacks leave out wrappers and the runtime's private functions, but for those that
 * explain why the program's code runs. A callback is kept too, since frames of C are missing there.
 */
static bool is_elided(const struct go_table *table, const char *name, uint8_t id)
{
    static const char *const telling[] = {"gopanic", "runFinalizers", "runCleanups", "cgocallback"};
    if (!name || (id && id == table->wrapper_id))
        return name;
    if (!text_starts_with(name, "runtime."))
        return !strchr(name, '.');
    name += strlen("runtime.");
    for (size_t i = 0; i < ARRAY_SIZE(telling); i++) {
        if (strcmp(name, telling[i]) == 0)
            return false;
    }
    const char *method = strrchr(name, '.');
    return !isupper((unsigned char)name[strspn(name, "(*")]) ||
           (method && !isupper((unsigned char)method[1]));
}

static struct source_frame locate_source(const struct go_table *table,
                                         const struct function *function, uint64_t address)
{
    int32_t file = find_value(table, function, FUNCTION_FILES, address);
    int32_t line = find_value(table, function, FUNCTION_LINES, address);
    if (file < 0 || line < 0)
        return (struct source_frame){0};
    uint64_t slot = (uint64_t)read_u32(table, function->record + FUNCTION_UNIT) + file;
    uint32_t name = read_u32(table, table->header[GO_HEADER_UNITS] + slot * 4);
    return (struct source_frame){.file = read_string(table, GO_HEADER_FILES, name), .line = line};
}

/** Name the inlined call @index, and give an address that has the position of its call. */
static const char *read_inlined_call(const struct go_table *table, const struct function *function,
                                     int32_t index, uint64_t *address_ret, uint8_t *id_ret)
{
    struct inlined_call call;
    if (!read_call(table, table->funcdata, function, index, &call))
        return NULL;
    *id_ret = call.id;
    *address_ret = function->entry + call.parent_pc;
    return read_string(table, GO_HEADER_NAMES, call.name);
}

bool go_table_frames(const struct go_table *table, uint64_t address, source_frames *frames)
{
    struct function function;
    /* C code that cgo linked in is listed too, with no sizes or lines. */
    if (!find_function(table, address, &function) ||
        find_value(table, &function, FUNCTION_FRAME_SIZES, address) == GO_UNKNOWN_SIZE)
        return false;
    size_t first = frames->count;
    struct source_frame frame = locate_source(table, &function, address);
    for (int32_t index; (index = find_inlined_call(table, &function, address)) >= 0;) {
        uint8_t id = 0;
        frame.function = read_inlined_call(table, &function, index, &address, &id);
        frame.is_elided = is_elided(table, frame.function, id);
        if (!frame.function || frames->count - first + 1 == SOURCE_MAX_FRAMES) {
            /* The line is some inlined function's, and would mislead under another name. */
            frames->count = first;
            frame = (struct source_frame){0};
            break;
        }
        VEC_PUSH(frames, frame);
        frame = locate_source(table, &function, address);
    }
    frame.function = function_name(table, &function);
    frame.is_elided = is_elided(table, frame.function, function_id(table, &function));
    VEC_PUSH(frames, frame);
    return true;
}

bool go_table_find_name(const struct go_table *table, const char *name, struct range *code_ret)
{
    for (size_t i = 0; table && i < table->header[GO_HEADER_FUNCTION_COUNT]; i++) {
        struct function function = function_at(table, i);
        if (strcmp(function_name(table, &function) ?: "", name) == 0) {
            *code_ret = (struct range){.start = function.entry, .end = function.end};
            return true;
        }
    }
    return false;
}

struct operand_search {
    const struct elf_headers *headers;
    uint32_t flags; /* that the segment must have */
    address_list *found;
};

static void add_operand(void *opaque, uint64_t address)
{
    struct operand_search *search = opaque;
    if (search->found->count >= MAX_OPERANDS)
        return;
    VEC_FOREACH (known, search->found) {
        if (*known == address)
            return;
    }
    for (size_t i = 0; i < search->headers->segment_count; i++) {
        const GElf_Phdr *segment = &search->headers->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & search->flags &&
            address - segment->p_vaddr < segment->p_memsz) {
            VEC_PUSH(search->found, address);
            return;
        }
    }
}

static void list_operands(struct image *image, const char *name, uint32_t flags,
                          address_list *found)
{
    struct range function;
    const struct machine_code *machine = code_arch_of(image_file(image)->headers.file.e_machine);
    if (!machine || !go_table_find_name(go_table_of(image), name, &function))
        return;
    struct code_reader code = image_code(image);
    machine->visit_operands(&code, function.start,
                            MIN(function.end, function.start + MAX_SEARCHED_BYTES), add_operand,
                            &(struct operand_search){&image_file(image)->headers, flags, found});
}

void go_table_list_operands(struct image *image, const char *name, address_list *addresses)
{
    list_operands(image, name, PF_R, addresses);
}

void go_table_list_variables(struct image *image, const char *name, address_list *variables)
{
    list_operands(image, name, PF_W, variables);
}
