/* Pieces of assembly for the targets that need their code just so, for each machine. */
#pragma once

#if defined(__x86_64__)
#define ASM_LOOP "1: jmp 1b"
#elif defined(__aarch64__)
#define ASM_LOOP "1: b 1b"
#endif

#define ASM_NOPS(count) ".rept " #count "\n nop\n .endr\n"
