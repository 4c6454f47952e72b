#include "runtime/hotspot/interpreter.h"

#include "util/text.h"

#define MAX_INTERPRETER_BYTES (4 * MIB)
#define MAX_CODELETS 2048
#define DESCRIPTION_BYTES 96

struct error *hotspot_interpreter_read(struct hotspot_interpreter *interpreter,
                                       const struct hotspot_vm *vm)
{
    hotspot_interpreter_free(interpreter);
    uint64_t queue = hotspot_word(vm, 0, HOTSPOT_INTERPRETER_AT);
    uint64_t start = hotspot_word(vm, queue, HOTSPOT_QUEUE_START);
    size_t size = (uint32_t)hotspot_int(vm, queue, HOTSPOT_QUEUE_USED);
    size_t header_size = vm->fields[HOTSPOT_CODELET_BYTES];
    AUTO_FREE uint8_t *bytes = remote_copy(vm->remote, start, size, MAX_INTERPRETER_BYTES);
    int version = hotspot_version(vm);
    *interpreter = (struct hotspot_interpreter){
        .start = start,
        .end = start + size,
        .version = version,
        .bytecode_slot = hotspot_machine.bytecode_slot(version),
        .call_stub_return = hotspot_word(vm, 0, HOTSPOT_CALL_STUB_RETURN_AT),
    };

    char description[DESCRIPTION_BYTES];
    size_t at = 0;
    for (int count = 0; bytes && at < size && count < MAX_CODELETS; count++) {
        size_t length = (uint32_t)hotspot_int(vm, start + at, HOTSPOT_CODELET_SIZE);
        if (length < header_size || length > size - at)
            break;
        remote_string(vm->remote, hotspot_word(vm, start + at, HOTSPOT_CODELET_DESCRIPTION),
                      description, sizeof(description));
        struct hotspot_codelet codelet = {
            .bytes = bytes + at + header_size,
            .size = length - header_size,
            .address = start + at + header_size,
            .is_method_entry = text_starts_with(description, "method entry point"),
            .version = version,
        };
        hotspot_machine.find_gaps(&codelet, &interpreter->gaps);
        if (text_starts_with(description, "deoptimization entry"))
            interpreter->deopt_entries = (struct hotspot_range){start + at, start + at + length};
        at += length;
    }
    if (at != size || !interpreter->deopt_entries.start || !interpreter->call_stub_return)
        return error_new(ERROR_FAILURE, "HotSpot's interpreter is damaged, or not set up yet");
    return NULL;
}

void hotspot_interpreter_free(struct hotspot_interpreter *interpreter)
{
    VEC_FREE(&interpreter->gaps);
}
