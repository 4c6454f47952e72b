/* Machine code, followed as V8's is to see whether it has a frame. */
#include "runtime/v8/aarch64_code.h"
#include "util/bytes.h"
#include "util/macros.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t read_code(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct bytes *all = source;
    struct bytes rest = bytes_from(all->at, all->end - all->at, address);
    size = MIN(size, (size_t)(rest.end - rest.at));
    memcpy(buffer, rest.at, size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes all = bytes_from(data, size, 0);
    struct code_reader code = {read_code, &all};
    v8_machine.frame_state(&code, 0);
    v8_machine.baseline_state(&code, 0, size / 2);
    v8_machine.is_interpreter_return(&code, size / 2);
    v8_a64_frame_state(&code, 0);
    v8_a64_baseline_state(&code, 0, size / 2);
    v8_a64_is_interpreter_return(&code, size / 2);
    return 0;
}
