/* A tiny binary as Go's linker might make it, with no sections, and all that we read of one. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "runtime/go/g_slot.h"
#include "runtime/go/module_data.h"
#include "runtime/table.h"
#include "util/file.h"
#include "util/random.h"

#define MODEL_FIRST_LATER_WORD 36
#define MODEL_FUNCDATA_RELOCATION 3
#define MODEL_CODE_BYTES 32

struct model_function {
    uint32_t entry, name, arguments, defer_return, frame_sizes, files, lines, pcdata_count;
    uint32_t unit, first_line;
    uint8_t id, flags, padding, funcdata_count;
    uint32_t pcdata[3], funcdata[4];
};

struct model_table {
    uint64_t header[GO_HEADER_WORDS];
    char names[48];
    uint8_t values[8];
    uint32_t index[6];
    struct model_function functions[2];
};

/** Its addresses are its offsets. */
struct go_binary {
    Elf64_Ehdr file;
    Elf64_Phdr segments[3];
    uint8_t code[2][MODEL_CODE_BYTES];
    uint32_t tree[4];
    Elf64_Rela relocations[4];
    Elf64_Dyn dynamic[3];
    char mark[16];
    struct model_table table;
    uint64_t module[MODEL_FIRST_LATER_WORD + GO_MODULE_LATER_WORDS];
};

#define MODEL_AT(member) offsetof(struct go_binary, member)

/* Only a live process needs that code, so it is always this machine's. */
#if defined(__x86_64__)
#define MODEL_SETTER "setg_gcc\0\0\0\0\0\0"

static inline int32_t model_write_setter(uint8_t *code, uint64_t *seed)
{
    static const uint8_t direct[] = {0x64, 0x48, 0x89, 0x3c, 0x25, 0, 0, 0, 0};
    static const uint8_t by_register[] = {0x48, 0xc7, 0xc0, 0, 0, 0, 0, 0x64, 0x48, 0x89, 0x38};
    int32_t g_slot = -8 * (int32_t)(1 + random_below(seed, 1000));
    bool is_direct = random_below(seed, 2);
    memcpy(code, is_direct ? direct : by_register,
           is_direct ? sizeof(direct) : sizeof(by_register));
    memcpy(code + (is_direct ? 5 : 3), &g_slot, sizeof(g_slot));
    return g_slot;
}

#else
#define MODEL_SETTER "runtime.save_g"

static inline int32_t model_write_setter(uint8_t *code, uint64_t *seed)
{
    int32_t g_slot = 8 * (int32_t)(2 + random_below(seed, 1000));
    const uint32_t words[] = {0xd53bd040, 0xd280001b | g_slot << 5, 0xf83b681c};
    memcpy(code, words, sizeof(words));
    return g_slot;
}
#endif

static inline void model_fill_table(struct model_table *table, uint64_t quantum)
{
    const uint32_t functions =
        offsetof(struct model_table, functions) - offsetof(struct model_table, index);
    *table = (struct model_table){
        .header = {GO_MAGIC_1_20 | (0x0800 | quantum) << 48,
                   2, [GO_HEADER_NAMES] = offsetof(struct model_table, names),
                   [GO_HEADER_VALUES] = offsetof(struct model_table, values),
                   [GO_HEADER_FUNCTIONS] = offsetof(struct model_table, index)},
        /* By the second, a binary for aarch64 shows that it has cgo. */
        .names = MODEL_SETTER "\0crosscall2\0main.inlined",
        /* At 1: zero throughout. At 4: zero in the first eight bytes. */
        .values = {0, 2, MODEL_CODE_BYTES / quantum, 0, 2, 8 / quantum, 0},
        .index = {0, functions, MODEL_CODE_BYTES, functions + sizeof(*table->functions),
                  2 * MODEL_CODE_BYTES},
        .functions = {{.frame_sizes = 1},
                      {.name = 15,
                       .frame_sizes = 1,
                       .pcdata_count = 3,
                       .funcdata_count = 4,
                       .pcdata = {[2] = 4}}},
    };
}

/** Releases and linkers differ as @seed has it. Returns where the code stores its g. */
static inline int32_t go_binary_make(struct go_binary *binary, uint64_t seed)
{
    const uint64_t data = MODEL_AT(dynamic), data_size = sizeof(*binary) - data;
    *binary = (struct go_binary){
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 .e_phoff = MODEL_AT(segments),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 3},
        .segments = {{PT_LOAD, PF_R | PF_X, .p_filesz = data},
                     {PT_LOAD, PF_R | PF_W, data, data, .p_filesz = data_size},
                     {PT_DYNAMIC, PF_R, data, data, .p_filesz = sizeof(binary->dynamic)}},
        .tree = {0, 26, 16},
        .dynamic = {{DT_RELA, {MODEL_AT(relocations)}}, {DT_RELASZ, {sizeof(binary->relocations)}}},
        .mark = "\xff Go buildinf:",
        .module = {[14] = sizeof(binary->table) - offsetof(struct model_table, index), [17] = 3, 3},
    };
    bool is_x86 = random_below(&seed, 2);
    binary->file.e_machine = is_x86 ? EM_X86_64 : EM_AARCH64;
    model_fill_table(&binary->table, is_x86 ? 1 : 4);
    const uint64_t pointers[][2] = {
        {0, MODEL_AT(table)},
        {1, MODEL_AT(table.names)},
        {22, MODEL_AT(code)},
        [MODEL_FUNCDATA_RELOCATION] = {MODEL_FIRST_LATER_WORD +
                                           random_below(&seed, GO_MODULE_LATER_WORDS),
                                       MODEL_AT(tree)},
    };
    uint64_t times_in_place = random_below(&seed, 3);
    for (size_t i = 0; i < ARRAY_SIZE(pointers); i++) {
        binary->module[pointers[i][0]] = times_in_place * pointers[i][1];
        binary->relocations[i] =
            (Elf64_Rela){MODEL_AT(module) + pointers[i][0] * sizeof(uint64_t),
                         is_x86 ? R_X86_64_RELATIVE : R_AARCH64_RELATIVE, (int64_t)pointers[i][1]};
    }
    return model_write_setter(binary->code[0], &seed);
}

struct go_reading {
    char calls[128]; /* at the start of the second function, each followed by a space */
    int32_t g_slot;
    bool has_gap;
};

static inline struct go_reading go_binary_read(const struct go_binary *binary)
{
    struct go_reading reading = {0};
    int fd = memfd_create("go", MFD_CLOEXEC);
    if (!file_write_all(fd, binary, sizeof(*binary)))
        abort();
    AUTO(image_freep) struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open(fd, &image);
    const struct runtime *go = error ? NULL : runtime_that_compiled(image);
    if (!go)
        return reading;
    AUTO_VEC source_frames frames = {0};
    go->name_frames(image, MODEL_AT(code[1]), &frames);
    VEC_FOREACH (frame, &frames) {
        size_t used = strlen(reading.calls);
        snprintf(reading.calls + used, sizeof(reading.calls) - used, "%s ", frame->function ?: "");
    }
    reading.has_gap = go->describe_gap(image);
    struct process gone = {.retired = true};
    go_g_slot_find(&gone, &(struct loaded_module){.module = &(struct module){.image = image}},
                   &reading.g_slot);
    return reading;
}
