#include "runtime/python/lines.h"

/** Pairs of steps, in the bytecode and in lines. The last line holds to the end. */
static int64_t line_by_steps(struct bytes table, int64_t line, uint64_t offset)
{
    for (uint64_t start = 0; table.at < table.end; line += bytes_signed(&table, 1)) {
        start += bytes_unsigned(&table, 1);
        if (start > offset)
            break;
    }
    return line;
}

/** Pairs of a range's length and the step to its line. */
static int64_t line_by_ranges(struct bytes table, int64_t line, uint64_t offset)
{
    for (uint64_t end = 0; table.at < table.end;) {
        end += bytes_unsigned(&table, 1);
        int64_t step = bytes_signed(&table, 1);
        line += step == INT8_MIN ? 0 : step;
        if (end > offset)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/** Six bits to a byte, and the sign in the lowest. */
static int64_t read_step(struct bytes *table)
{
    uint64_t value = 0, byte = 0x40;
    for (int shift = 0; byte & 0x40 && shift < 36; shift += 6) {
        byte = bytes_unsigned(table, 1);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

enum entry_form {
    FORM_SAME_LINE = 10, /* as are all below it. The next two go one and two lines on */
    FORM_STEP = 13,
    FORM_STEP_AND_COLUMNS,
    FORM_NO_LINE,
};

/** Only the first byte of an entry has its top bit set, so the columns need no decoding. */
static int64_t line_by_entries(struct bytes table, int64_t line, uint64_t offset)
{
    for (uint64_t end = 0; table.at < table.end;) {
        unsigned first = bytes_unsigned(&table, 1), form = first >> 3 & 15;
        if (first < 0x80)
            continue;
        if (form == FORM_STEP || form == FORM_STEP_AND_COLUMNS)
            line += read_step(&table);
        else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        end += UINT64_C(2) * ((first & 7) + 1);
        if (end > offset)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

int64_t python_line_at(struct bytes table, int minor, int64_t first_line, uint64_t offset)
{
    int64_t line = (minor < 10    ? line_by_steps
                    : minor == 10 ? line_by_ranges
                                  : line_by_entries)(table, first_line, offset);
    return line > 0 ? line : 0;
}
