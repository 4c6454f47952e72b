#include "runtime/go/g_slot.h"

#include "runtime/go/machine.h"

#define SETTER_BYTES 64

static void *decode_setter(struct image *image)
{
    const struct go_table *table = go_table_of(image);
    struct range function;
    if (go_machine.g_variable_witness &&
        !go_table_find_name(table, go_machine.g_variable_witness, &function))
        return NULL;
    for (const char *const *setter = go_machine.g_setters; *setter; setter++) {
        if (!go_table_find_name(table, *setter, &function))
            continue;
        unsigned char code[SETTER_BYTES];
        size_t size = image_read(image, function.start, code,
                                 MIN(sizeof(code), function.end - function.start));
        AUTO_FREE struct variable_access *access = MEM_NEW(struct variable_access);
        if (go_machine.decode_g_setter(code, size, function.start, access))
            return TAKE(access);
    }
    return NULL;
}

static const struct variable_access *access_of(struct image *image)
{
    static const struct image_extension extension = {decode_setter, free};
    return image_extension(image, &extension);
}

bool go_g_slot_is_known(struct image *image)
{
    return access_of(image);
}

enum go_slot_state go_g_slot_find(struct process *process, const struct loaded_module *module,
                                  int32_t *offset_ret)
{
    const struct variable_access *access = access_of(module->module->image);
    if (!access)
        return GO_SLOT_UNKNOWN;
    int64_t offset = access->offset;
    if (access->offset_address &&
        !process_read(process, module->bias + access->offset_address, &offset, sizeof(offset)))
        return GO_SLOT_UNKNOWN;
    if (!tls_architecture.is_static_offset(offset) || offset != (int32_t)offset)
        return access->offset_address ? GO_SLOT_PENDING : GO_SLOT_UNKNOWN;
    *offset_ret = (int32_t)offset;
    return GO_SLOT_FOUND;
}
