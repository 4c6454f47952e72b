/* The goroutines of a sound program, whose memory the input overwrites while they are read. */
#include "go_model.h"
#include "util/bytes.h"

#define GOROUTINES 4

struct vandal {
    struct bytes input;
    uint64_t spared_reads;
};

/** The input is a list of changes: an offset, a size, a value, and the reads until the next. */
static void overwrite(struct go_model *model)
{
    struct vandal *vandal = model->context;
    if (vandal->spared_reads)
        vandal->spared_reads--;
    while (!vandal->spared_reads && !vandal->input.overrun) {
        uint64_t offset = bytes_unsigned(&vandal->input, 2) % (model->size - sizeof(uint64_t));
        size_t size = 1 + bytes_unsigned(&vandal->input, 1) % sizeof(uint64_t);
        uint64_t value = bytes_unsigned(&vandal->input, size);
        if (!vandal->input.overrun)
            memcpy(model->memory + offset, &value, size);
        vandal->spared_reads = bytes_unsigned(&vandal->input, 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct vandal vandal = {bytes_from(data, size, 0), 0};
    struct go_model model = model_new(GOROUTINES, bytes_unsigned(&vandal.input, 1) % 2);
    model.before_read = overwrite;
    model.context = &vandal;
    AUTO(goroutine_census_free) struct goroutine_census census = {0};
    if (model_take_census(&model, INT64_MAX, &census) && !model_census_is_sound(&census))
        abort();
    free(model.memory);
    return 0;
}
