/*
 * Assembly without CFI, in the styles of video codecs. Each function that it has is called
 * asm_NAME, and the program calls them in turn.
 */
#include "target.h"

void asm_frameless(long rounds), asm_aligned(long rounds), asm_aligned_in_register(long rounds);
void asm_table(long rounds, long which), asm_sharer(long rounds);

#define FUNCTION(name) ".p2align 4\n.type asm_" name ",@function\nasm_" name ":\n"
#define SPIN "mov %rdi,%rcx\n 1: imul %rdx,%rdx\n imul %rdx,%rdx\n dec %rcx\n jnz 1b\n"

// clang-format off
__asm__(".text\n"
        FUNCTION("frameless") "call asm_helper\n" SPIN "call asm_helper\n ret\n"
        FUNCTION("helper") SPIN "ret\n"
        FUNCTION("aligned") "push %rbx\n mov %rsp,%rax\n and $-64,%rsp\n sub $128,%rsp\n"
        "mov %rax,96(%rsp)\n xor %eax,%eax\n xor %ebx,%ebx\n" SPIN "call asm_helper\n"
        "mov 96(%rsp),%rsp\n pop %rbx\n ret\n"
        FUNCTION("aligned_in_register") "mov %rsp,%r11\n and $-32,%rsp\n sub $64,%rsp\n"
        SPIN "call asm_helper\n mov %r11,%rsp\n ret\n"
        FUNCTION("table") "push %rbp\n push %r12\n xor %ebp,%ebp\n lea 8f(%rip),%rax\n"
        "lea 9f(%rip),%r12\n test %rsi,%rsi\n cmovnz %r12,%rax\n jmp *%rax\n"
        "8:" SPIN "pop %r12\n pop %rbp\n ret\n"
        "9: call asm_helper\n 7:" SPIN "pop %r12\n pop %rbp\n ret\n"
        FUNCTION("sharer") "push %rbp\n push %r12\n" SPIN "jmp 7b\n");
// clang-format on

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long rounds = atol(argv[1]);
    say_ready();
    for (long turn = 0;; turn++) {
        asm_frameless(rounds);
        asm_aligned(rounds);
        asm_aligned_in_register(rounds);
        asm_table(rounds, turn % 2);
        asm_sharer(rounds);
    }
}
