#include "runtime/v8/lines.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_LINE_OFFSET 24

/** The count is kept at each multiple of this, so no function costs more than that to place. */
#define MARK_UNITS 8192
#define MAX_POSITION (64 << 20)
#define MAX_MARKS 65536

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

struct v8_counted_script {
    uint64_t id, source;
    VEC(uint32_t) marks; /* [n] is how many lines end before unit n * MARK_UNITS */
};

uint32_t v8_count_line_ends(const uint16_t *units, size_t count)
{
    uint32_t ends = 0;
    for (size_t i = 0; i < count; i++)
        ends += units[i] == '\n' || (units[i] == '\r' && units[i + 1] != '\n') ||
                units[i] == LINE_SEPARATOR || units[i] == PARAGRAPH_SEPARATOR;
    return ends;
}

void v8_lines_free(struct v8_lines *lines)
{
    VEC_FOREACH (script, &lines->scripts)
        VEC_FREE(&script->marks);
    VEC_FREE(&lines->scripts);
    int_map_free(&lines->by_address);
    lines->mark_count = 0;
}

static struct v8_counted_script *find_script(struct v8_lines *lines, const struct v8_heap *heap,
                                             uint64_t script)
{
    if (lines->mark_count > MAX_MARKS)
        v8_lines_free(lines);
    uint64_t index;
    if (!int_map_get(&lines->by_address, script, &index)) {
        index = lines->scripts.count;
        VEC_PUSH(&lines->scripts, (struct v8_counted_script){0});
        int_map_put(&lines->by_address, script, index);
    }
    struct v8_counted_script *counted = &lines->scripts.items[index];
    uint64_t id = v8_field(heap, script, V8_SCRIPT_ID);
    uint64_t source = v8_field(heap, script, SCRIPT_SOURCE);
    if (!counted->marks.count || counted->id != id || counted->source != source) {
        counted->id = id;
        counted->source = source;
        counted->marks.count = 0;
        VEC_PUSH(&counted->marks, 0);
        lines->mark_count++;
    }
    return counted;
}

static bool count_from_mark(const struct v8_heap *heap, const struct v8_counted_script *counted,
                            size_t mark, uint32_t count, uint32_t *ends_ret)
{
    uint16_t units[MARK_UNITS + 1];
    if (count && !v8_string_units(heap, counted->source, mark * MARK_UNITS, count + 1, units))
        return false;
    *ends_ret = counted->marks.items[mark] + v8_count_line_ends(units, count);
    return true;
}

int64_t v8_lines_find(struct v8_lines *lines, const struct v8_heap *heap, uint64_t script,
                      uint32_t position)
{
    if (position > MAX_POSITION)
        return PROFILE_UNKNOWN;
    struct v8_counted_script *counted = find_script(lines, heap, script);
    uint32_t ends;
    while (counted->marks.count <= position / MARK_UNITS) {
        if (!count_from_mark(heap, counted, counted->marks.count - 1, MARK_UNITS, &ends))
            return PROFILE_UNKNOWN;
        VEC_PUSH(&counted->marks, ends);
        lines->mark_count++;
    }
    if (!count_from_mark(heap, counted, position / MARK_UNITS, position % MARK_UNITS, &ends))
        return PROFILE_UNKNOWN;

    /* The collector may have moved the source meanwhile, and put other text in its place. */
    remote_forget(heap->remote);
    if (v8_field(heap, script, SCRIPT_SOURCE) != counted->source)
        return PROFILE_UNKNOWN;
    int64_t line = INT64_C(1) + ends + v8_smi(v8_field(heap, script, SCRIPT_LINE_OFFSET));
    return line > 0 ? line : PROFILE_UNKNOWN;
}
