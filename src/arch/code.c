#include "arch/code.h"

#include <elf.h>

const struct machine_code *code_arch_of(unsigned e_machine)
{
    return e_machine == EM_X86_64 ? &x86_64_code : e_machine == EM_AARCH64 ? &aarch64_code : NULL;
}
