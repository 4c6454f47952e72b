/* The causes of a refusal that a test cannot set up, on what /proc shows for them. */
#include "proc/denial.h"
#include "unit.h"

#define STATUS(id, permitted, bounding)                                                            \
    "Name:\tapp\nTracerPid:\t0\nUid:\t" id "\t" id "\t" id "\t" id "\nGid:\t" id "\t" id "\t" id   \
    "\t" id "\nCapPrm:\t" permitted "\nCapEff:\t" permitted "\nCapBnd:\t" bounding                 \
    "\nSeccomp:\t0\n"
#define NO_CAPS "0000000000000000"
#define ALL_CAPS "000001ffffffffff"
#define DOCKER_CAPS "00000000a80425fb"

#define USER STATUS("1000", NO_CAPS, ALL_CAPS)
#define ROOT STATUS("0", ALL_CAPS, ALL_CAPS)
#define DOCKER_ROOT STATUS("0", DOCKER_CAPS, DOCKER_CAPS)

#define KTHREADD_STAT                                                                              \
    "2 (kthreadd) S 0 0 0 0 -1 2129984 0 0 0 0 0 0 0 0 20 0 1 0 4 0 0 18446744073709551615 0 0 0 " \
    "0 0 0 0 2147483647 0 1 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0\n"

static struct denial_facts facts_for(const char *own_status, const char *status, uid_t owner)
{
    return (struct denial_facts){.pid = 42,
                                 .stat = {.name = "app", .state = 'S'},
                                 .status = status,
                                 .own_status = own_status,
                                 .file_owner = owner,
                                 .has_threads = true,
                                 .security_label = ""};
}

static void expect(const struct denial_facts *facts, const char *cause, const char *fix)
{
    AUTO_ERROR struct error *error = denial_explain(facts);
    ck_assert_int_eq(error->kind, ERROR_NOT_PERMITTED);
    ck_assert_msg(strstr(error->message, cause), "%s", error->message);
    ck_assert_msg(strstr(error->hint, fix), "%s", error->hint);
}

START_TEST(a_kernel_thread_is_not_taken_for_a_zombie)
{
    struct denial_facts facts = facts_for(USER, ROOT, 0);
    facts.has_threads = false;
    ck_assert(proc_parse_stat(KTHREADD_STAT, &facts.stat));
    expect(&facts, "(kthreadd): it is a kernel thread", "perf");
}

START_TEST(each_yama_scope_has_its_own_fix)
{
    struct denial_facts facts = facts_for(USER, USER, 1000);
    facts.may_look = true;
    facts.yama_scope = 1;
    expect(&facts, "ptrace_scope is 1, so only an ancestor", "-- COMMAND");
    facts.yama_scope = 2;
    expect(&facts, "ptrace_scope is 2", "sudo");
    facts.yama_scope = 3;
    facts.own_status = ROOT;
    expect(&facts, "ptrace_scope is 3", "reboot");
}

START_TEST(yama_is_not_blamed_when_lowering_it_would_not_help)
{
    struct denial_facts facts = facts_for(USER, ROOT, 0);
    facts.yama_scope = 1;
    expect(&facts, "it runs as uid 0 and you are uid 1000", "sudo");
    facts.status = USER;
    expect(&facts, "not dumpable", "sudo");
}

START_TEST(a_container_is_told_its_setting)
{
    struct denial_facts facts = facts_for(DOCKER_ROOT, STATUS("999", NO_CAPS, DOCKER_CAPS), 999);
    expect(&facts, "it runs as uid 999 and you are uid 0", "--cap-add SYS_PTRACE");
    facts.own_status = STATUS("1000", NO_CAPS, DOCKER_CAPS);
    expect(&facts, "you are uid 1000", "securityContext.capabilities.add");

    facts = facts_for(DOCKER_ROOT, DOCKER_ROOT, 0);
    expect(&facts, "not dumpable", "--cap-add SYS_PTRACE");
    facts.may_look = true;
    facts.yama_scope = 1;
    expect(&facts, "ptrace_scope is 1", "--cap-add SYS_PTRACE");
}

START_TEST(a_security_module_is_what_remains)
{
    struct denial_facts facts = facts_for(ROOT, USER, 1000);
    facts.yama_scope = 1;
    expect(&facts, "the kernel denies it", "audit log");
    facts.security_label = "docker-default (enforce)";
    expect(&facts, "runs as 'docker-default (enforce)'", "AppArmor");
}

UNIT_MAIN("denial", a_kernel_thread_is_not_taken_for_a_zombie, each_yama_scope_has_its_own_fix,
          yama_is_not_blamed_when_lowering_it_would_not_help, a_container_is_told_its_setting,
          a_security_module_is_what_remains)
