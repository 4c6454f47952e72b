/* What we work out from machine code, against objdump and the compiler's CFI for all of libc. */
#include <fcntl.h>
#include <stdio.h>

#include "arch/x86_64/decode.h"
#include "elf/code_sweep.h"
#include "elf/fde_index.h"
#include "proc/maps.h"
#include "runtime/table.h"
#include "score.h"
#include "unit.h"
#include "util/text.h"

static char *find_libc(void)
{
    AUTO(process_close) struct process self;
    AUTO(maps_free) struct maps maps = {0};
    ck_assert(!process_open(getpid(), &self) && !maps_read(&self, &maps));
    VEC_FOREACH (mapping, &maps.mappings) {
        if (text_starts_with(text_base_name(mapping->path), "libc.so"))
            return mem_strdup(mapping->path);
    }
    return mem_printf("/proc/%d/exe", getpid());
}

static struct image *open_libc(void)
{
    AUTO_FREE char *path = find_libc();
    struct image *image = NULL;
    ck_assert(!image_open(open(path, O_RDONLY | O_CLOEXEC), &image));
    return image;
}

START_TEST(instruction_lengths_are_objdump_s)
{
    AUTO_FREE char *path = find_libc();
    AUTO_FREE char *command = mem_printf("objdump -d --insn-width=15 -j .text '%s'", path);
    FILE *listing = popen(command, "r");
    size_t count = 0;
    for (char line[512]; fgets(line, sizeof(line), listing);) {
        char *at = strstr(line, ":\t");
        /* objdump joins fwait to the instruction after it. */
        if (!at || strstr(line, "(bad)") || text_starts_with(at, ":\t9b"))
            continue;
        uint8_t bytes[X86_MAX_LENGTH] = {0};
        size_t length = 0;
        for (at += 2; *at != ' ' && *at != '\t'; at += 3)
            bytes[length++] = strtoul(at, NULL, 16);
        struct x86_instruction instruction;
        if (!x86_decode(bytes, sizeof(bytes), &instruction) || instruction.length != length ||
            x86_decode(bytes, length - 1, &instruction))
            ck_abort_msg("wrong length for %s", line);
        count++;
    }
    ck_assert_int_eq(pclose(listing), 0);
    ck_assert_uint_gt(count, 50000);
}
END_TEST

static void mark(struct score *score, bool answered, const struct frame_layout *answer,
                 const struct frame_layout *truth)
{
    score->asked++;
    /* Where there is a frame pointer, either register gives a true answer. */
    if (!answered || answer->cfa_register != truth->cfa_register)
        return;
    score->right += answer->cfa_offset == truth->cfa_offset;
    score->wrong += answer->cfa_offset != truth->cfa_offset;
}

struct comparison {
    struct image *image;
    struct rule_table *rules;
    struct score to_return, from_entry;
};

static void compare_call_sites(struct comparison *comparison, const struct range *function)
{
    struct code_reader code = image_code(comparison->image);
    /* A cold part of a function has an entry of its own, but starts with its frame in place. */
    struct unwind_rule first = rule_table_find(comparison->rules, function->start, false);
    if (first.kind != RULE_LAYOUT || first.layout.cfa_offset != code_arch.entry_layout.cfa_offset)
        return;
    struct x86_instruction instruction;
    for (uint64_t address = function->start; address < function->end;) {
        uint8_t bytes[X86_MAX_LENGTH];
        size_t size = image_read(comparison->image, address, bytes, sizeof(bytes));
        if (!x86_decode(bytes, size, &instruction))
            return;
        address += instruction.length;
        if (instruction.map != X86_MAP_PRIMARY || instruction.opcode != 0xe8)
            continue;
        struct unwind_rule truth = rule_table_find(comparison->rules, address, true);
        if (truth.kind != RULE_LAYOUT)
            continue;
        struct entry_trace trace = {0};
        mark(&comparison->to_return, code_arch.trace_to_return(&code, address, true, &trace.layout),
             &trace.layout, &truth.layout);
        bool reached = code_arch.trace_from_entry(&code, function->start, address, &trace);
        mark(&comparison->from_entry, reached && trace.has_layout, &trace.layout, &truth.layout);
    }
}

START_TEST(frame_sizes_are_those_of_the_cfi)
{
    AUTO(image_freep) struct image *image = open_libc();
    AUTO(rule_table_freep) struct rule_table *rules = runtime_rule_table_new(image);
    AUTO_VEC range_list functions = {0};
    fde_index_read(image_file(image), &functions);

    struct comparison comparison = {.image = image, .rules = rules};
    VEC_FOREACH (function, &functions)
        compare_call_sites(&comparison, function);
    check_score("to a return", comparison.to_return, 80, 0.2);
    check_score("from the entry", comparison.from_entry, 80, 0.2);
}
END_TEST

struct blind_trial {
    struct code_reader code;
    struct rule_table *rules;
    address_list starts;
    struct score rows, frames;
};

static void try_function(struct blind_trial *trial, const struct range *function)
{
    enum {
        INSTRUCTIONS_PER_TRIAL = 41
    };
    struct unwind_rule first = rule_table_find(trial->rules, function->start, false);
    if (first.kind != RULE_LAYOUT || first.layout.cfa_offset != code_arch.entry_layout.cfa_offset)
        return;
    struct code_instruction instruction;
    uint8_t bytes[X86_MAX_LENGTH];
    for (uint64_t at = function->start;
         at < function->end &&
         code_arch.describe(bytes, trial->code.read(trial->code.source, at, bytes, sizeof(bytes)),
                            &instruction);
         at += instruction.length) {
        if (instruction.is_padding)
            continue;
        trial->rows.right += swept_start(&trial->starts, at) == function->start;
        trial->rows.wrong += swept_start(&trial->starts, at) > function->start;
        if (trial->rows.asked++ % INSTRUCTIONS_PER_TRIAL)
            continue;
        bool is_return = instruction.flow == CODE_CALLS;
        uint64_t address = is_return ? at + instruction.length : at;
        struct unwind_rule truth = rule_table_find(trial->rules, address, is_return);
        struct layout_choice choice = code_arch.trace_frame(
            &trial->code, &(struct function_finder){swept_start, &trial->starts}, address,
            is_return);
        size_t likeliest = choice.count > 1 && choice.layouts[0].returns_by_register;
        if (truth.kind == RULE_LAYOUT)
            mark(&trial->frames, choice.count, &choice.layouts[likeliest], &truth.layout);
    }
}

START_TEST(functions_and_frames_are_found_with_no_table_at_all)
{
    AUTO(image_freep) struct image *image = open_libc();
    AUTO(rule_table_freep) struct rule_table *rules = runtime_rule_table_new(image);
    AUTO_VEC range_list functions = {0};
    fde_index_read(image_file(image), &functions);
    GElf_Shdr text;
    ck_assert(elf_file_section(image_file(image), ".text", &text));
    AUTO_FREE uint8_t *bytes = elf_file_load(image_file(image), text.sh_offset, text.sh_size);

    struct blind_trial trial = {.code = image_code(image), .rules = rules};
    code_sweep(&code_arch, bytes, text.sh_size, text.sh_addr, &(address_list){0}, &trial.starts);
    VEC_FOREACH (function, &functions) {
        if (function->start - text.sh_addr < text.sh_size)
            try_function(&trial, function);
    }
    VEC_FREE(&trial.starts);
    check_score("in their own function, and split off", trial.rows, 90, 1);
    check_score("by both ways", trial.frames, 99, 0.3);
}
END_TEST

START_TEST(exports_are_the_symbols_that_nm_lists_as_defined)
{
    AUTO_FREE char *path = find_libc();
    AUTO(image_freep) struct image *image = NULL;
    ck_assert(!image_open(open(path, O_RDONLY | O_CLOEXEC), &image));
    AUTO_FREE char *command = mem_printf("nm -DP --without-symbol-versions '%s'", path);
    FILE *listing = popen(command, "r");
    size_t defined = 0;
    for (char line[512]; fgets(line, sizeof(line), listing);) {
        char *space = strchr(line, ' ');
        bool is_defined = !strchr("Uwv", space[1]);
        space[0] = '\0';
        ck_assert_msg(image_exports(image, line) == is_defined, "%s", line);
        memcpy(space, "?", 2);
        ck_assert(!image_exports(image, line));
        defined += is_defined;
    }
    ck_assert_int_eq(pclose(listing), 0);
    ck_assert_uint_gt(defined, 1000);
}
END_TEST

UNIT_MAIN("machine code", exports_are_the_symbols_that_nm_lists_as_defined,
          instruction_lengths_are_objdump_s, frame_sizes_are_those_of_the_cfi,
          functions_and_frames_are_found_with_no_table_at_all)
