#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "proc/maps.h"
#include "proc/proc_text.h"
#include "proc/program_mark.h"
#include "unit.h"
#include "util/random.h"

#define ROUNDS 3000

static void random_text(uint64_t *seed, const char *alphabet, char *text, size_t size)
{
    size_t length = random_below(seed, size);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_below(seed, strlen(alphabet))];
    text[length] = '\0';
}

START_TEST(no_name_shifts_the_fields_of_stat)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char name[16], text[PROC_STAT_SIZE];
        random_text(&seed, "() \nRZ1", name, sizeof(name));
        int used = snprintf(text, sizeof(text), "42 (%s) S", name);
        for (int field = 4; field <= 52; field++)
            used += snprintf(text + used, sizeof(text) - used, " %d", field == 8 ? -1 : field);

        struct proc_stat stat;
        ck_assert(proc_parse_stat(text, &stat));
        ck_assert_str_eq(stat.name, name);
        ck_assert(stat.state == 'S' && stat.parent == 4 && stat.minor_faults == 10 &&
                  stat.start_ticks == 22 && stat.program.stack_start == 28 && stat.cpu == 39);
        text[random_below(&seed, 100)] = '\0';
        ck_assert(!proc_parse_stat(text, &stat));
    }
}
END_TEST

START_TEST(a_blocked_thread_has_a_call_or_none)
{
    struct syscall_state call;
    uint64_t sp, pc;
    ck_assert(proc_parse_syscall("202 0x10 0x80 0x2 0x0 0x0 0x6 0x7ffc 0x401\n", &call, &sp, &pc));
    ck_assert(call.number == 202 && call.arguments[5] == 6 && sp == 0x7ffc && pc == 0x401);
    ck_assert(proc_parse_syscall("-1 0x7ffd 0x402\n", &call, &sp, &pc));
    ck_assert(call.number == SYSCALL_NONE && sp == 0x7ffd && pc == 0x402);
    ck_assert(!proc_parse_syscall("running\n", &call, &sp, &pc));
}
END_TEST

START_TEST(a_status_field_is_matched_whole)
{
    const char *text = "Name:\tPid: 1\nTracerPid:\t7\nPid:\t9\nNSpid:\t9\t5\t2\nEmpty:\nNext:\t3\n";
    ck_assert_int_eq(proc_status_last_number(text, "Pid", -1), 9);
    ck_assert_int_eq(proc_status_last_number(text, "NSpid", -1), 2);
    ck_assert_int_eq(proc_status_last_number(text, "Empty", -1), -1);
    ck_assert_int_eq(proc_status_last_number(text, "NS", -1), -1);
}
END_TEST

START_TEST(a_status_that_is_cut_anywhere_is_refused_or_right)
{
    const char whole[] = "Name:\tSigBlk: 1\nSigQ:\t3/700\nSigBlk:\t0000000000400000\n"
                         "SigCgt:\t0000000100000000\nSeccomp:\t2\nSeccomp_filters:\t0\n"
                         "voluntary_ctxt_switches:\t5\nnonvoluntary_ctxt_switches:\t6";
    for (size_t length = 0; length < sizeof(whole); length++) {
        AUTO_FREE char *text = mem_strndup(whole, length);
        struct proc_status status;
        ck_assert_int_eq(proc_parse_status(text, &status), length == sizeof(whole) - 1);
        ck_assert(length < sizeof(whole) - 1 ||
                  (status.blocked_signals == signal_bit(23) &&
                   status.caught_signals == signal_bit(33) && status.queued_signals == 3 &&
                   status.signal_limit == 700 && status.has_seccomp &&
                   status.voluntary_switches == 5 && status.forced_switches == 6));
    }
}
END_TEST

START_TEST(a_mapping_keeps_its_path)
{
    uint64_t seed = 2;
    struct maps maps = {0};
    for (int round = 0; round < ROUNDS; round++) {
        char path[24] = "/";
        random_text(&seed, "a /-:\xc3\xa9(", path + 1, sizeof(path) - 1);
        uint64_t start = (1 + random_below(&seed, 1 << 30)) << 12;
        bool deleted = round % 2;
        maps_parse(mem_printf("%" PRIx64 "-%" PRIx64 " r-xp 00002000 fe:01 77    %s%s\n", start,
                              start + 4096, path, deleted ? " (deleted)" : ""),
                   &maps);
        const struct mapping *mapping = maps_find(&maps, start + 4095);
        ck_assert(mapping && mapping->executable && !mapping->writable &&
                  mapping->offset == 0x2000 && mapping->inode == 77 && mapping->deleted == deleted);
        ck_assert_str_eq(mapping->path, path);
        ck_assert(!maps_find(&maps, start - 1) && !maps_find(&maps, start + 4096));
    }
    maps_free(&maps);
}
END_TEST

START_TEST(damaged_maps_stay_sorted)
{
    uint64_t seed = 3;
    struct maps maps = {0};
    for (int round = 0; round < ROUNDS; round++) {
        char *text = mem_strdup("1000-2000 r--p 0 0:0 0\n2000-5000 rw-p 0 0:0 0 [heap]\n"
                                "5000-6000 r-xp 0 8:1 5 /a\\012b\n7000-8000 r--p 0 0:0 0\n");
        size_t length = strlen(text);
        for (int edits = 0; edits < 4; edits++)
            text[random_below(&seed, length)] = "0189f -:\n"[random_below(&seed, 10)];
        maps_parse(text, &maps);
        uint64_t end = 0;
        VEC_FOREACH (mapping, &maps.mappings) {
            ck_assert(end <= mapping->start && mapping->start < mapping->end);
            end = mapping->end;
        }
    }
    maps_free(&maps);
}
END_TEST

START_TEST(a_mark_holds_until_the_process_calls_exec)
{
    int to_child[2], from_child[2];
    ck_assert(pipe(to_child) == 0 && pipe(from_child) == 0);
    pid_t pid = fork();
    char byte;
    if (pid == 0) {
        dup2(to_child[0], STDIN_FILENO);
        dup2(from_child[1], STDOUT_FILENO);
        close(to_child[1]);
        if (read(STDIN_FILENO, &byte, 1) == 1)
            execlp("sh", "sh", "-c", "echo; read line; exec sh -c 'echo; read line'", NULL);
        _exit(1);
    }
    AUTO(process_close) struct process process;
    ck_assert(!process_open(pid, &process));
    for (int execs = 0; execs < 2; execs++) {
        AUTO(program_mark_close) struct program_mark mark = program_mark_take(&process);
        ck_assert(program_mark_holds(&mark, &process));
        ck_assert(write(to_child[1], "\n", 1) == 1 && read(from_child[0], &byte, 1) == 1);

        /* Without the kernel's help the addresses tell, where it places programs at random. */
        struct program_mark by_address = {.id = mark.id, .memory_fd = -1};
        AUTO(program_mark_close) struct program_mark now = program_mark_take(&process);
        ck_assert(program_mark_holds(&by_address, &process) == program_id_equal(mark.id, now.id));

        /* As if it did not. */
        mark.id = now.id;
        ck_assert(!program_mark_holds(&mark, &process));
    }
    close(to_child[1]);
    waitpid(pid, NULL, 0);
}
END_TEST

UNIT_MAIN("proc", a_mark_holds_until_the_process_calls_exec, no_name_shifts_the_fields_of_stat,
          a_blocked_thread_has_a_call_or_none, a_status_field_is_matched_whole,
          a_status_that_is_cut_anywhere_is_refused_or_right, a_mapping_keeps_its_path,
          damaged_maps_stay_sorted)
