#include "proc/sockets.h"
#include "unit.h"

#define COUNTERS " 00000000:00000000 00:00000000 00000000  1000        0 "

static void expect(const char *table, const char *text, const char *address)
{
    AUTO(sockets_free) struct sockets sockets = {0};
    AUTO_FREE char *copy = mem_strdup(text);
    sockets_parse(&sockets, table, copy);
    ck_assert_pstr_eq(sockets_describe(&sockets, NULL, 77).address, address);
}

START_TEST(addresses_read_as_people_write_them)
{
    expect("tcp",
           "  sl  local_address rem_address   st\n"
           "   0: 0500000A:A112 0900000A:1538 01" COUNTERS "77 1 0000000000000000 20\n",
           "TCP 10.0.0.5:41234 -> 10.0.0.9:5432");
    expect("tcp6",
           "   0: B80D0120000000000000000001000000:01BB "
           "00000000000000000000000000000000:0000 0A" COUNTERS "77 1\n",
           "TCP listening on [2001:db8::1]:443");
    expect("unix", "0000000000000000: 00000003 00000000 00000000 0001 03    77 @abstract name\n",
           "UNIX @abstract name");
}

START_TEST(broken_lines_are_passed_over)
{
    expect("tcp", "   0: 0500000A 0900000A:1538 01" COUNTERS "77\n", NULL);
    expect("udp", "   0: 0500:1 0900000A:1538 01" COUNTERS "77\n", NULL);
    expect("unix", "0000000000000000: 77", NULL);
}

UNIT_MAIN("sockets", addresses_read_as_people_write_them, broken_lines_are_passed_over)
