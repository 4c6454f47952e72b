/*
 * Assembly without CFI, in the styles of video codecs. Each function that it has is called
 * asm_NAME, and the program calls them in turn.
 */
#include "target.h"

void asm_frameless(long rounds), asm_aligned(long rounds), asm_aligned_in_register(long rounds);
void asm_table(long rounds, long which), asm_sharer(long rounds);

#define FUNCTION(name) ".p2align 4\n.type asm_" name ",@function\nasm_" name ":\n"

#if defined(__x86_64__)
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
#elif defined(__aarch64__)
#define SPIN "mov x2,x0\n 1: mul x3,x3,x3\n mul x3,x3,x3\n subs x2,x2,#1\n b.ne 1b\n"
#define PUSH "stp x19,x30,[sp,#-16]!\n"
#define RETURN "ldp x19,x30,[sp],#16\n ret\n"

// clang-format off
__asm__(".text\n"
        FUNCTION("frameless") "mov x15,x30\n bl asm_helper\n" SPIN "bl asm_helper\n ret x15\n"
        FUNCTION("helper") SPIN "ret\n"
        FUNCTION("aligned") "stp x29,x30,[sp,#-32]!\n mov x29,sp\n sub x9,sp,#128\n"
        "and sp,x9,#-64\n" SPIN "bl asm_helper\n mov sp,x29\n ldp x29,x30,[sp],#32\n ret\n"
        FUNCTION("aligned_in_register") PUSH "mov x19,sp\n sub x9,sp,#64\n and sp,x9,#-32\n"
        SPIN "bl asm_helper\n mov sp,x19\n" RETURN
        FUNCTION("table") PUSH "adr x9,8f\n adr x19,9f\n cmp x1,#0\n csel x9,x19,x9,ne\n br x9\n"
        "8:" SPIN RETURN
        "9: bl asm_helper\n 7:" SPIN RETURN
        FUNCTION("sharer") PUSH SPIN "b 7b\n");
// clang-format on
#endif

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
