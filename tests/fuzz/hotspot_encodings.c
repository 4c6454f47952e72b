/* What is parsed out of HotSpot: lines, scopes, fields, names and machine code. */
#include "runtime/hotspot/aarch64_gaps.h"
#include "runtime/hotspot/aarch64_trace.h"
#include "runtime/hotspot/encodings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_gaps(void (*find)(const struct hotspot_codelet *, hotspot_gaps *),
                       const struct hotspot_codelet *codelet)
{
    AUTO_VEC hotspot_gaps gaps = {0};
    find(codelet, &gaps);
    uint64_t end = 0;
    VEC_FOREACH (gap, &gaps) {
        if (gap->start < end || gap->end <= gap->start || gap->end > codelet->size)
            abort();
        end = gap->end;
    }
}

static size_t read_code(void *opaque, uint64_t address, void *buffer, size_t size)
{
    const struct hotspot_codelet *codelet = opaque;
    if (address > codelet->size || size > codelet->size - address)
        return 0;
    memcpy(buffer, codelet->bytes + address, size);
    return size;
}

static bool has_point(const void *method, uint64_t pc)
{
    (void)method;
    return pc % 8 == 0;
}

static void check_formula(struct hotspot_formula formula)
{
    if (formula.base >= 32 || formula.loads > HOTSPOT_MAX_LOADS)
        abort();
}

static void check_traces(struct hotspot_codelet *codelet, bool is_return)
{
    for (int kind = 0; kind <= HOTSPOT_TRACE_EXIT; kind++) {
        struct hotspot_trace trace = {kind,          {read_code, codelet}, 0,
                                      codelet->size, .frame_bytes = 48,    has_point};
        struct hotspot_caller caller;
        if (!hotspot_a64_trace(&trace, 0, is_return, &caller))
            continue;
        check_formula(caller.pc);
        check_formula(caller.fp);
        if (caller.has_sp)
            check_formula(caller.sp);
        if (caller.has_x19)
            check_formula(caller.x19);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int variant = 0; variant < 2; variant++) {
        const struct hotspot_stream start = {bytes_from(data, size, 0), variant};
        struct hotspot_stream lines = start, scopes = start, fields = start, array = start;
        hotspot_stream_line(&lines, size);
        hotspot_stream_scope(&scopes);
        while (!fields.bytes.overrun)
            hotspot_stream_field(&fields);
        hotspot_array_field(&array.bytes);

        struct hotspot_codelet codelet = {data, size, 0, variant, 17};
        check_gaps(hotspot_machine.find_gaps, &codelet);
        check_gaps(hotspot_a64_find_gaps, &codelet);
        check_traces(&codelet, variant);
    }
    AUTO_FREE char *name = hotspot_decode_name(data, size);
    if (name)
        hotspot_tidy_class_name(name);
    return 0;
}
