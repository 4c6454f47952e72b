#include "runtime/python/layout.h"

#include <stdio.h>

#define OLDEST_MINOR 8
#define NEWEST_MINOR 14
#define FREE_THREADED_HEADER 16

/* tests/e2e/test_python.py runs each of these. A new release needs a row here and one below. */
static const struct python_layout layouts[] = {
    {8, .interpreters = 32, .gil = 1152, .threads = 8, .modules = 56, .thread_id = 176, .frame = 24,
     .back = 24, .code = 32, .position = 104, .file = 104, .name = 112, .first_line = 40,
     .lines = 120},
    {9, .interpreters = 32, .gil = 352, .threads = 8, .modules = 856, .thread_id = 176, .frame = 24,
     .back = 24, .code = 32, .position = 104, .file = 104, .name = 112, .first_line = 40,
     .lines = 120},
    {10, .interpreters = 32, .gil = 352, .threads = 8, .modules = 856, .thread_id = 176,
     .frame = 24, .cframe = 48, .previous_cframe = 8, .back = 24, .code = 32, .position = 96,
     .file = 104, .name = 112, .first_line = 40, .lines = 120},
    {11, .interpreters = 40, .gil = 360, .threads = 16, .modules = 888, .thread_id = 152,
     .frame = 8, .cframe = 56, .previous_cframe = 16, .back = 48, .code = 32, .position = 56,
     .owner = 68, .file = 112, .name = 128, .first_line = 72, .lines = 136, .bytecode = 184,
     .shared_keys = 872},
    {12, .interpreters = 40, .gil = 384, .threads = 72, .modules = 944, .thread_id = 136,
     .cframe = 56, .previous_cframe = 8, .back = 8, .position = 56, .owner = 70, .file = 112,
     .name = 128, .first_line = 68, .lines = 136, .bytecode = 192, .shared_keys = 880},
    {13, .shared_keys = 880},
    {14, .shared_keys = 880},
};
_Static_assert(ARRAY_SIZE(layouts) == NEWEST_MINOR - OLDEST_MINOR + 1, "a row for each release");

#define FIRST_DESCRIBED_MINOR 13
#define DESCRIBED_FREE_THREADING 16
#define MAX_NEAR_OFFSET 248 /* in what a capture plan copies as a whole */
#define FIELD(name) offsetof(struct python_layout, name)

/** From 3.13 the runtime begins with these offsets. Where each stands differs by release. */
static const struct {
    size_t field;
    uint16_t limit, at[NEWEST_MINOR - FIRST_DESCRIBED_MINOR + 1];
} described[] = {
    {FIELD(interpreters), UINT16_MAX, {40, 40}},
    {FIELD(next_interpreter), UINT16_MAX, {64, 64}},
    {FIELD(threads), UINT16_MAX, {72, 72}},
    {FIELD(modules), UINT16_MAX, {88, 96}},
    {FIELD(gil), UINT16_MAX, {112, 120}},
    {FIELD(next_thread), MAX_NEAR_OFFSET, {168, 192}},
    {FIELD(interpreter), MAX_NEAR_OFFSET, {176, 200}},
    {FIELD(frame), MAX_NEAR_OFFSET, {184, 208}},
    {FIELD(thread_id), MAX_NEAR_OFFSET, {192, 216}},
    {FIELD(back), MAX_NEAR_OFFSET, {232, 256}},
    {FIELD(code), MAX_NEAR_OFFSET, {240, 264}},
    {FIELD(position), MAX_NEAR_OFFSET, {248, 272}},
    {FIELD(owner), MAX_NEAR_OFFSET, {264, 288}},
    {FIELD(copy_index), MAX_NEAR_OFFSET, {0, 304}},
    {FIELD(file), MAX_NEAR_OFFSET, {280, 320}},
    {FIELD(name), MAX_NEAR_OFFSET, {296, 336}},
    {FIELD(lines), MAX_NEAR_OFFSET, {304, 344}},
    {FIELD(first_line), MAX_NEAR_OFFSET, {312, 352}},
    {FIELD(bytecode), UINT16_MAX, {344, 384}},
    {FIELD(bytecode_copies), UINT16_MAX, {0, 392}},
};

static struct error *read_description(struct remote *remote, struct python_layout *layout)
{
    bool is_sound =
        remote_word(remote, layout->runtime) == UINT64_C(0x7970677562656478); /* xdebugpy */
    if (remote_word(remote, layout->runtime + DESCRIBED_FREE_THREADING)) {
        layout->header = FREE_THREADED_HEADER;
        layout->string_flags_shift = layout->minor >= 14 ? 6 : 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(described); i++) {
        uint16_t at = described[i].at[layout->minor - FIRST_DESCRIBED_MINOR];
        uint64_t offset = at ? remote_word(remote, layout->runtime + at) : 0;
        is_sound &= offset <= described[i].limit;
        *(uint16_t *)((char *)layout + described[i].field) = offset;
    }
    uint16_t lowest = MIN(MIN(layout->file, layout->name), MIN(layout->lines, layout->first_line));
    if (remote->failed || !is_sound || lowest < layout->header + PYTHON_LENGTH)
        return error_new(ERROR_FAILURE, "the description of its layout is damaged");
    return NULL;
}

/** A program that refers to a variable of libpython's gets the copy that both then use. */
static uint64_t find_variable(const struct reader_context *context, const char *name)
{
    size_t count;
    const struct loaded_module *loaded = address_space_modules(context->space, &count);
    for (size_t i = 0; i < count; i++) {
        struct image *image = loaded[i].module->image;
        struct image_symbol symbol;
        if (loaded[i].is_program && image && image_exports(image, name) &&
            image_find_symbol(image, name, &symbol))
            return loaded[i].bias + symbol.address;
    }
    return reader_symbol(context, name);
}

/** Before 3.11 no variable holds the release, but each has added functions. 0 if it is older. */
static int find_minor(struct reader_context *context)
{
    static const char *const added[] = {"PyConfig_InitPythonConfig", "PyFrame_GetCode",
                                        "Py_NewRef"};
    uint64_t variable = find_variable(context, "Py_Version");
    if (variable)
        return (int)remote_unsigned(context->remote, variable + 2, 2) - (3 << 8);
    for (int i = ARRAY_SIZE(added); i-- > 0;) {
        if (image_exports(context->module.module->image, added[i]))
            return OLDEST_MINOR + i;
    }
    return 0;
}

struct error *python_layout_read(struct reader_context *context, struct python_layout *layout_ret)
{
    int minor = find_minor(context);
    if (minor > 0 && minor <= UINT8_MAX)
        snprintf(context->version, sizeof(context->version), "3.%d", minor);
    if (minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return error_new(ERROR_FAILURE, "releases 3.%d to 3.%d can be read, and this is %s",
                         OLDEST_MINOR, NEWEST_MINOR,
                         *context->version ? context->version
                         : minor           ? "another"
                                           : "older");
    struct python_layout *layout = layout_ret;
    *layout = layouts[minor - OLDEST_MINOR];
    layout->next_thread = 8;
    layout->interpreter = 16;
    layout->runtime = find_variable(context, "_PyRuntime");
    layout->code_type = find_variable(context, "PyCode_Type");
    layout->string_type = find_variable(context, "PyUnicode_Type");
    layout->dict_type = find_variable(context, "PyDict_Type");
    if (!layout->runtime || !layout->code_type || !layout->string_type || !layout->dict_type)
        return error_new(ERROR_FAILURE, "its binary does not export the interpreter's variables");
    return minor >= FIRST_DESCRIBED_MINOR ? read_description(context->remote, layout) : NULL;
}
