#include "elf/line_table.h"

#include <dwarf.h>
#include <limits.h>

#include "elf/dwarf_sections.h"
#include "util/search.h"
#include "util/shortage.h"

#define MAX_ROWS (16 * MIB)
#define MAX_PATHS MIB
#define MAX_FOLDED_FUNCTIONS 4096
#define LARGE_TABLE_BYTES (64 * KIB)

/** Between two functions of one section, and before a function's first row. */
#define MAX_PADDING_BYTES 256
#define MAX_PREFIX_BYTES 15

/** A directory or a file. */
struct path {
    const char *name; /* NULL if unknown */
    int length;
    uint64_t directory;
    char *joined; /* with its directory, once that has been asked for */
};

typedef VEC(struct path) path_list;

struct row {
    uint64_t address;
    uint32_t file, line;
};

struct sequence {
    uint32_t first_row, row_count;
    uint32_t first_line;
};

struct line_table {
    path_list directories, files;
    VEC(struct row) rows;
    VEC(struct sequence) sequences;
    range_list ranges; /* each with its sequence's position */
    uint64_t discarded_end;
    uint64_t doubtful_end; /* a sequence that starts below it may go on from a discarded one */
};

struct header {
    const struct line_sections *sections;
    size_t offset_size;
    unsigned version, instruction_size, line_range, opcode_base;
    int line_base;
    struct bytes operand_counts;
};

static struct path read_name(struct bytes *bytes)
{
    const char *name = (const char *)bytes->at;
    size_t length = strnlen(name, MIN(section_size(*bytes), PATH_MAX));
    if (!bytes_skip(bytes, length + 1) || length == PATH_MAX) {
        bytes->overrun = true;
        return (struct path){0};
    }
    return (struct path){.name = name, .length = (int)length};
}

/** Before DWARF 5, both lists end with an empty name, and leave out their first entry. */
static void read_old_paths(struct line_table *table, struct bytes *bytes, const char *directory)
{
    int length = directory ? (int)strnlen(directory, PATH_MAX) : 0;
    VEC_PUSH(&table->directories, (struct path){.name = directory, .length = length});
    for (struct path path; (path = read_name(bytes)).length;) {
        if (table->directories.count == MAX_PATHS)
            return;
        VEC_PUSH(&table->directories, path);
    }
    VEC_PUSH(&table->files, (struct path){0});
    for (struct path path; table->files.count < MAX_PATHS && (path = read_name(bytes)).length;) {
        path.directory = bytes_varint(bytes);
        bytes_varint(bytes); /* its time */
        bytes_varint(bytes); /* its size */
        VEC_PUSH(&table->files, path);
    }
}

/** Read a value of @form, which takes at least one byte. A string goes into @text_ret. */
static uint64_t read_field(const struct header *header, struct bytes *bytes, uint64_t form,
                           struct path *text_ret)
{
    switch (form) {
    case DW_FORM_string:
        *text_ret = read_name(bytes);
        return 0;
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
        struct bytes text = section_from(form == DW_FORM_strp ? header->sections->strings
                                                              : header->sections->line_strings,
                                         bytes_unsigned(bytes, header->offset_size));
        *text_ret = read_name(&text);
        return 0;
    }
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return bytes_unsigned(bytes, header->offset_size);
    case DW_FORM_udata:
        return bytes_varint(bytes);
    case DW_FORM_data1:
        return bytes_unsigned(bytes, 1);
    case DW_FORM_data2:
        return bytes_unsigned(bytes, 2);
    case DW_FORM_data4:
        return bytes_unsigned(bytes, 4);
    case DW_FORM_data8:
        return bytes_unsigned(bytes, 8);
    case DW_FORM_data16:
        return bytes_skip(bytes, 16);
    case DW_FORM_block:
        return bytes_skip(bytes, bytes_varint(bytes));
    default:
        bytes->overrun = true;
        return 0;
    }
}

/** In DWARF 5 a list first says which fields its entries have. */
static void read_paths(const struct header *header, struct bytes *bytes, path_list *paths)
{
    size_t field_count = bytes_unsigned(bytes, 1);
    struct bytes layout = *bytes;
    for (size_t i = 0; i < 2 * field_count; i++)
        bytes_varint(bytes);
    for (uint64_t count = bytes_varint(bytes); field_count && paths->count < count;) {
        struct path path = {0};
        struct bytes fields = layout;
        uint64_t directory = 0;
        for (size_t i = 0; i < field_count; i++) {
            uint64_t content = bytes_varint(&fields);
            struct path text = {0};
            uint64_t number = read_field(header, bytes, bytes_varint(&fields), &text);
            if (content == DW_LNCT_path)
                path = text;
            else if (content == DW_LNCT_directory_index)
                directory = number;
        }
        bytes->overrun |= paths->count == MAX_PATHS;
        if (bytes->overrun)
            return;
        path.directory = directory;
        VEC_PUSH(paths, path);
    }
}

/** Leaves the program in @unit. */
static bool read_header(struct line_table *table, struct header *header, struct bytes *unit,
                        const char *directory)
{
    header->version = bytes_unsigned(unit, 2);
    if (header->version >= 5)
        bytes_skip(unit, 2); /* the sizes of addresses and segments */
    struct bytes bytes = section_take(unit, bytes_unsigned(unit, header->offset_size));
    header->instruction_size = bytes_unsigned(&bytes, 1);
    bytes_skip(&bytes, header->version >= 4 ? 2 : 1); /* for VLIW machines and for debuggers */
    header->line_base = (int)bytes_signed(&bytes, 1);
    header->line_range = bytes_unsigned(&bytes, 1);
    header->opcode_base = bytes_unsigned(&bytes, 1);
    header->operand_counts = section_take(&bytes, (uint64_t)header->opcode_base - 1);
    if (bytes.overrun || header->version < 2 || header->version > 5 || !header->line_range)
        return false;
    if (header->version < 5) {
        read_old_paths(table, &bytes, directory);
    } else {
        read_paths(header, &bytes, &table->directories);
        read_paths(header, &bytes, &table->files);
    }
    return true;
}

/** What the program has worked out of one sequence. */
struct machine {
    struct row row;
    struct sequence sequence;
    uint64_t start;
    bool has_begun, is_live, has_ended;
};

static void add_row(struct line_table *table, const struct header *header, struct machine *machine)
{
    struct row row = machine->row;
    if (!machine->has_begun) {
        machine->has_begun = true;
        machine->start = row.address;
        machine->is_live = ranges_find(&header->sections->code, row.address);
        machine->sequence = (struct sequence){table->rows.count, .first_line = row.line};
    }
    if (!machine->is_live)
        return;
    struct row *last =
        machine->sequence.row_count ? &table->rows.items[table->rows.count - 1] : NULL;
    if (last && row.address == last->address) {
        *last = row;
    } else if (!last || (row.address > last->address &&
                         (row.line != last->line || row.file != last->file))) {
        VEC_PUSH(&table->rows, row);
        machine->sequence.row_count++;
    }
}

/** Whether the symbols, or else the CFI, have a function begin at @start and one end at @end. */
static bool spans_functions(struct image *image, uint64_t start, uint64_t end)
{
    struct image_symbol first, last;
    if (image_symbol_at(image, start, &first) && image_symbol_at(image, end - 1, &last))
        return start - first.address <= MAX_PREFIX_BYTES && last.address + last.size == end;
    struct cfi *cfi = image_cfi(image);
    uint64_t last_start = cfi_function_start(cfi, end - 1);
    return start - cfi_function_start(cfi, start) <= MAX_PREFIX_BYTES && last_start &&
           cfi_function_start(cfi, end) != last_start;
}

static void end_sequence(struct line_table *table, const struct header *header,
                         const struct machine *machine)
{
    uint64_t start = machine->start, end = machine->row.address;
    uint64_t size = MIN(end - start, UINT32_MAX);
    /* clang may give a section several sequences, and gold leaves each at its offset from 0. */
    bool is_doubtful = !machine->is_live || start < table->doubtful_end;
    if (is_doubtful && start <= INT64_MAX)
        table->doubtful_end = MAX(table->doubtful_end, start + size + MAX_PADDING_BYTES);
    if (!machine->is_live ||
        (is_doubtful && size && !spans_functions(header->sections->image, start, end))) {
        /* Whichever of them shared a section, none had an offset beyond their sum. */
        table->discarded_end += size + MAX_PADDING_BYTES;
        table->rows.count = machine->sequence.first_row;
        return;
    }
    ranges_add(&table->ranges, start, end, table->sequences.count);
    VEC_PUSH(&table->sequences, machine->sequence);
}

/** Carry out one instruction. Returns whether it makes a row. */
static bool step(const struct header *header, struct bytes *program, struct machine *machine)
{
    struct row *row = &machine->row;
    uint64_t opcode = bytes_unsigned(program, 1), size = header->instruction_size;
    if (opcode >= header->opcode_base) {
        row->address += (opcode - header->opcode_base) / header->line_range * size;
        row->line += header->line_base + (opcode - header->opcode_base) % header->line_range;
        return true;
    }
    switch (opcode) {
    case 0: {
        struct bytes operands = section_take(program, bytes_varint(program));
        uint64_t extended = bytes_unsigned(&operands, 1);
        if (extended == DW_LNE_set_address)
            row->address = bytes_unsigned(&operands, section_size(operands) == 4 ? 4 : 8);
        return machine->has_ended = extended == DW_LNE_end_sequence;
    }
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += bytes_varint(program) * size;
        return false;
    case DW_LNS_const_add_pc:
        row->address += (UINT8_MAX - header->opcode_base) / header->line_range * size;
        return false;
    case DW_LNS_fixed_advance_pc:
        row->address += bytes_unsigned(program, 2);
        return false;
    case DW_LNS_advance_line: {
        const uint8_t *start = program->at;
        uint64_t change = bytes_varint(program), bits = 7 * (program->at - start);
        bool is_negative = bits && bits < 64 && change >> (bits - 1);
        row->line += change - (is_negative ? UINT64_C(1) << bits : 0);
        return false;
    }
    case DW_LNS_set_file:
        row->file = bytes_varint(program);
        return false;
    default:
        for (size_t n = header->operand_counts.at[opcode - 1]; n && !program->overrun; n--)
            bytes_varint(program);
        return false;
    }
}

static void run_program(struct line_table *table, const struct header *header, struct bytes program)
{
    while (section_size(program) && table->rows.count < MAX_ROWS) {
        struct machine machine = {.row = {.file = 1, .line = 1}};
        while (!machine.has_ended && section_size(program) && table->rows.count < MAX_ROWS) {
            if (step(header, &program, &machine))
                add_row(table, header, &machine);
        }
        if (machine.has_ended)
            end_sequence(table, header, &machine);
    }
    ranges_sort(&table->ranges);
}

struct line_table *line_table_read(struct line_sections *sections, uint64_t offset,
                                   const char *directory)
{
    struct line_table *table = MEM_NEW(struct line_table);
    struct header header = {.sections = sections};
    struct bytes rest = section_from(sections->lines, offset);
    struct bytes unit = section_take_unit(&rest, &header.offset_size);
    size_t size = section_size(unit);
    if (size > section_size(sections->lines) - sections->bytes_read)
        return table;
    sections->bytes_read += size;
    if (size > LARGE_TABLE_BYTES && !mem_has_room(MIN(size, MAX_ROWS) * sizeof(struct row)))
        shortage_note(ENOMEM);
    else if (read_header(table, &header, &unit, directory))
        run_program(table, &header, unit);
    return table;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    VEC_FOREACH (file, &table->files)
        free(file->joined);
    VEC_FREE(&table->directories);
    VEC_FREE(&table->files);
    VEC_FREE(&table->rows);
    VEC_FREE(&table->sequences);
    VEC_FREE(&table->ranges);
    free(table);
}

bool line_table_covers(const struct line_table *table, uint64_t address)
{
    return ranges_find(&table->ranges, address);
}

uint64_t line_table_discarded_end(const struct line_table *table)
{
    return table->discarded_end;
}

void line_table_locate(struct line_table *table, uint64_t address, uint64_t function_line,
                       struct source_frame *frame)
{
    const struct sequence *best = NULL;
    const struct range *range = NULL;
    for (size_t i = 0;
         i < MAX_FOLDED_FUNCTIONS && (range = ranges_find_next(&table->ranges, address, range));
         i++) {
        /* A function begins soon after its declaration. One that begins before it wraps around. */
        const struct sequence *sequence = &table->sequences.items[range->value];
        if (!best || sequence->first_line - function_line < best->first_line - function_line)
            best = sequence;
    }
    if (!best)
        return;
    const struct row *rows = table->rows.items + best->first_row;
    const struct row *row = &rows[COUNT_UP_TO(rows, best->row_count, address, address) - 1];
    frame->file = line_table_file(table, row->file);
    frame->line = row->line;
}

const char *line_table_file(struct line_table *table, uint64_t number)
{
    struct path *file = number < table->files.count ? &table->files.items[number] : NULL;
    if (!file || !file->length || file->directory >= table->directories.count)
        return NULL;
    if (file->joined)
        return file->joined;
    const struct path *directory = &table->directories.items[file->directory];
    if (file->name[0] == '/' || !directory->length)
        file->joined = mem_strndup(file->name, file->length);
    else
        file->joined =
            mem_printf("%.*s/%.*s", directory->length, directory->name, file->length, file->name);
    return file->joined;
}
