/* What we work out from aarch64's code, on any machine, against objdump and the CFI of its libc. */
#include <dwarf.h>
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>

#include "arch/aarch64/decode.h"
#include "elf/code_sweep.h"
#include "elf/fde_index.h"
#include "elf/image.h"
#include "score.h"
#include "unit.h"
#include "util/text.h"

#define LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"

static bool has_libc(void)
{
    if (access(LIBC, R_OK) == 0)
        return true;
    ck_assert_msg(!getenv("ATTACH_PROF_NO_SKIPS"), "libc6-arm64-cross is not installed");
    fputs("skipped: libc6-arm64-cross is not installed\n", stderr);
    return false;
}

/** The register that an operand of objdump's starts with, or A64_NONE. */
static unsigned register_in(const char *operand)
{
    if (text_starts_with(operand, "sp"))
        return A64_SP;
    bool is_general =
        operand[0] && strchr("xw", operand[0]) && operand[1] >= '0' && operand[1] <= '9';
    return is_general ? strtoul(operand + 1, NULL, 10) : A64_NONE;
}

static enum a64_operation flow_of(const char *name)
{
    static const char *const branches[] = {"b.", "cb", "tb", NULL};
    if (!strcmp(name, "bl") || !strcmp(name, "blr"))
        return A64_CALL;
    if (!strcmp(name, "b") || !strcmp(name, "br"))
        return A64_JUMP;
    if (!strcmp(name, "brk") || !strcmp(name, "udf"))
        return A64_TRAP;
    if (text_starts_with_any(name, branches) && strcmp(name, "tbl") != 0)
        return A64_BRANCH;
    return strcmp(name, "ret") ? A64_OTHER : A64_RETURN;
}

static bool agrees_on_transfer(const struct a64_instruction *decoded, const char *operands)
{
    const char *memory = strchr(operands, '['), *number = memory ? strchr(memory, '#') : NULL;
    int64_t amount = number ? strtol(number + 1, NULL, 0) : 0;
    bool steps_after = strstr(operands, "], "), steps = steps_after || strchr(operands, '!');
    return memory && decoded->base == register_in(memory + 1) &&
           decoded->immediate == (steps_after ? 0 : amount) &&
           decoded->step == (steps ? amount : 0) &&
           (decoded->target == A64_NONE ||
            (operands[0] == 'x' && decoded->target == register_in(operands)));
}

static bool agrees(const struct a64_instruction *decoded, const char *name, const char *operands,
                   const regex_t *only_reads)
{
    if (flow_of(name) != (a64_changes_flow(decoded) ? decoded->operation : A64_OTHER))
        return false;
    if (decoded->operation == A64_TRAP || decoded->operation == A64_RETURN)
        return true;
    if (a64_changes_flow(decoded)) {
        const char *last = strrchr(operands, ',');
        return decoded->base != A64_NONE
                   ? decoded->base == register_in(operands)
                   : strtoll(last ? last + 1 : operands, NULL, 16) == decoded->immediate;
    }
    if ((decoded->operation == A64_LOAD || decoded->operation == A64_STORE) &&
        !agrees_on_transfer(decoded, operands))
        return false;
    unsigned first = register_in(operands);
    if (first == A64_NONE || !regexec(only_reads, name, 0, NULL, 0))
        return !(decoded->writes >> A64_SP) || strstr(operands, "[sp");
    return decoded->writes >> first & 1;
}

START_TEST(instructions_are_read_as_objdump_reads_them)
{
    if (!has_libc())
        return;
    regex_t only_reads;
    ck_assert(!regcomp(&only_reads, "^(st(r|p|np|ur|lr|g|zg|2g|z2g)[bh]?|c?cm[pn]|tst)$",
                       REG_EXTENDED | REG_NOSUB));
    FILE *listing = popen("aarch64-linux-gnu-objdump -d -j .text " LIBC, "r");
    size_t count = 0;
    for (char line[512]; fgets(line, sizeof(line), listing);) {
        char *at, name[16], operands[128] = "";
        uint64_t address = strtoull(line, &at, 16);
        if (!text_starts_with(at, ":\t"))
            continue;
        uint32_t word = strtoul(at + 1, &at, 16);
        sscanf(at, "%15s %127[^<\n/]", name, operands);
        struct a64_instruction decoded = a64_decode(word, address);
        if (!agrees(&decoded, name, operands, &only_reads))
            ck_abort_msg("misread: %s", line);
        count++;
    }
    regfree(&only_reads);
    ck_assert_int_eq(pclose(listing), 0);
    ck_assert_uint_gt(count, 50000);
}
END_TEST

/** The CFA and the return address by the CFI, with neither our rules nor our decoder. */
static bool read_truth(struct image *image, uint64_t address, struct frame_layout *truth_ret)
{
    AUTO_FREE Dwarf_Frame *frame = cfi_find(image_cfi(image), address);
    Dwarf_Op storage[3], *cfa, *link;
    size_t cfa_count, count;
    if (!frame || dwarf_frame_cfa(frame, &cfa, &cfa_count) || cfa_count != 1 ||
        dwarf_frame_register(frame, A64_LR, storage, &link, &count) || (link && count != 2))
        return false;
    *truth_ret = (struct frame_layout){.cfa_register = cfa->number,
                                       .cfa_offset = (int32_t)cfa->number2,
                                       .returns_by_register = !link,
                                       .return_offset = (int32_t)(link ? link[1].number : 0)};
    return true;
}

static void mark(struct score *score, bool answered, const struct frame_layout *answer,
                 const struct frame_layout *truth)
{
    score->asked++;
    if (!answered)
        return;
    /* gcc points the frame pointer at the record, and until a call the register is as good. */
    bool by_fp = answer->cfa_register == A64_FP && truth->cfa_register == A64_SP;
    bool is_right = answer->cfa_offset == (by_fp ? 8 - truth->return_offset : truth->cfa_offset) &&
                    (answer->returns_by_register || truth->returns_by_register ||
                     answer->return_offset == truth->return_offset);
    if (by_fp || answer->cfa_register == truth->cfa_register) {
        score->right += is_right;
        score->wrong += !is_right;
    }
}

struct trial {
    struct image *image;
    address_list starts;
    struct score rows, frames, from_entry, corrected;
};

static void try_instruction(struct trial *trial, uint64_t entry, uint64_t at)
{
    struct code_reader code = image_code(trial->image);
    struct frame_layout truth;
    uint32_t word;
    if (image_read(trial->image, at, &word, sizeof(word)) != sizeof(word) || word == A64_NOP ||
        !read_truth(trial->image, at, &truth))
        return;
    trial->rows.asked++;
    trial->rows.right += swept_start(&trial->starts, at) == entry;
    trial->rows.wrong += swept_start(&trial->starts, at) > entry;

    bool is_call = a64_decode(word, at).operation == A64_CALL;
    struct layout_choice choice =
        aarch64_code.trace_frame(&code, &(struct function_finder){swept_start, &trial->starts},
                                 is_call ? at + A64_LENGTH : at, is_call);
    mark(&trial->frames, choice.count, choice.layouts, &truth);
    struct entry_trace trace = {0};
    bool reached = aarch64_code.trace_from_entry(&code, entry, at, &trace);
    mark(&trial->from_entry, reached && trace.has_layout, &trace.layout, &truth);
    struct frame_layout corrected = truth;
    aarch64_code.correct_layout(&code, at, &corrected);
    mark(&trial->corrected, true, &corrected, &truth);
}

START_TEST(functions_and_frames_are_found_with_no_table_at_all)
{
    enum {
        INSTRUCTIONS_PER_TRIAL = 41
    };
    if (!has_libc())
        return;
    AUTO(image_freep) struct image *image = NULL;
    ck_assert(!image_open(open(LIBC, O_RDONLY | O_CLOEXEC), &image));
    ck_assert_ptr_eq(image_machine(image), &aarch64_code);
    AUTO_VEC range_list functions = {0};
    fde_index_read(image_file(image), &functions);
    GElf_Shdr text;
    ck_assert(elf_file_section(image_file(image), ".text", &text));
    AUTO_FREE uint8_t *bytes = elf_file_load(image_file(image), text.sh_offset, text.sh_size);

    struct trial trial = {.image = image};
    code_sweep(&aarch64_code, bytes, text.sh_size, text.sh_addr, &(address_list){0}, &trial.starts);
    VEC_FOREACH (function, &functions) {
        for (uint64_t at = function->start; at < function->end; at += A64_LENGTH) {
            if (at - text.sh_addr < text.sh_size && at % INSTRUCTIONS_PER_TRIAL == 0)
                try_instruction(&trial, function->start, at);
        }
    }
    VEC_FREE(&trial.starts);
    check_score("in their own function, and split off", trial.rows, 90, 1);
    check_score("by both ways", trial.frames, 97, 0.1);
    check_score("from the entry", trial.from_entry, 80, 0.1);
    check_score("left as the CFI has it", trial.corrected, 99.5, 0.05);
}
END_TEST

/* As ld writes it for -z force-bti: a header, and two entries of 24 bytes. */
static const uint32_t guarded_plt[] = {
    0xd503245f, 0xa9bf7bf0, 0xf00000f0, 0xf947fe11, 0x913fe210, 0xd61f0220, 0xd503201f,
    0xd503201f, 0xd503245f, 0x90000110, 0xf9400211, 0x91000210, 0xd61f0220, 0xd503201f,
    0xd503245f, 0x90000110, 0xf9400611, 0x91002210, 0xd61f0220, 0xd503201f,
};

static size_t read_guarded_plt(void *unused, uint64_t address, void *buffer, size_t size)
{
    (void)unused;
    if (address >= sizeof(guarded_plt))
        return 0;
    size = MIN(size, sizeof(guarded_plt) - address);
    memcpy(buffer, (const char *)guarded_plt + address, size);
    return size;
}

START_TEST(a_plt_with_branch_protection_is_divided_into_its_entries)
{
    const struct code_reader code = {read_guarded_plt, NULL};
    for (uint64_t at = 0; at < sizeof(guarded_plt); at += A64_LENGTH) {
        uint64_t start = aarch64_code.plt_entry_start(&code, &(struct plt_section){0}, at);
        ck_assert_uint_eq(start, at < 32 ? 0 : at < 56 ? 32 : 56);
        ck_assert_uint_eq(aarch64_code.plt_slot(&code, start), at < 32   ? 0
                                                               : at < 56 ? 0x20000
                                                                         : 0x20008);
    }
}
END_TEST

UNIT_MAIN("aarch64 code", a_plt_with_branch_protection_is_divided_into_its_entries,
          instructions_are_read_as_objdump_reads_them,
          functions_and_frames_are_found_with_no_table_at_all)
