#include "probe/assembler.h"

#include <errno.h>

void asm_free(struct assembler *as)
{
    VEC_FREE(&as->code);
    VEC_FREE(&as->labels);
    VEC_FREE(&as->jumps);
}

label asm_label(struct assembler *as)
{
    VEC_PUSH(&as->labels, 0);
    return (label)as->labels.count - 1;
}

void asm_emit(struct assembler *as, int code, int destination, int source, long offset,
              int64_t immediate)
{
    VEC_PUSH(&as->code, (struct bpf_insn){(uint8_t)code, destination, source, (int16_t)offset,
                                          (int32_t)immediate});
}

void asm_jump(struct assembler *as, int code, int left, int right, int64_t immediate, label target)
{
    VEC_PUSH(&as->jumps, as->code.count);
    asm_emit(as, BPF_JMP | code, left, right, target, immediate);
}

void asm_wide(struct assembler *as, int destination, int kind, uint64_t value)
{
    asm_emit(as, BPF_LD | BPF_IMM | BPF_DW, destination, kind, 0, (uint32_t)value);
    asm_emit(as, 0, 0, 0, 0, (uint32_t)(value >> 32));
}

int asm_load(struct assembler *as, bool for_link)
{
    if (as->code.count > INT16_MAX) {
        errno = E2BIG;
        return -1;
    }
    VEC_FOREACH (position, &as->jumps) {
        struct bpf_insn *jump = &as->code.items[*position];
        jump->off = (int16_t)(as->labels.items[jump->off] - *position - 1);
    }
    as->jumps.count = 0;
    return bpf_load(as->code.items, as->code.count, for_link);
}
