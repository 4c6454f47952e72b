#include "runtime/go/g_slot.h"

#include "runtime/go/table.h"

#define SETTER_BYTES 64

/** Each of these does nothing but store its argument in the variable. */
static void *decode_setter(struct image *image)
{
    static const char *const setters[] = {"setg_gcc", "runtime.setg"};
    for (size_t i = 0; i < ARRAY_SIZE(setters); i++) {
        struct range function;
        if (!go_table_find_name(go_table_of(image), setters[i], &function))
            continue;
        unsigned char code[SETTER_BYTES];
        size_t size = image_read(image, function.start, code,
                                 MIN(sizeof(code), function.end - function.start));
        AUTO_FREE struct variable_access *access = MEM_NEW(struct variable_access);
        if (tls_architecture.decode_variable_access(code, size, function.start, access))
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
    if (!tls_architecture.is_static_offset(offset) || offset < INT32_MIN)
        return access->offset_address ? GO_SLOT_PENDING : GO_SLOT_UNKNOWN;
    *offset_ret = (int32_t)offset;
    return GO_SLOT_FOUND;
}
