#include "proc/sockets.h"
#include "unit.h"

#define COUNTERS " 00000000:00000000 00:00000000 00000000  1000        0 "
#define ANY6 "00000000000000000000000000000000"
#define MAPPED "0000000000000000FFFF00000100007F"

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

START_TEST(a_local_connection_leads_to_its_other_end_or_the_listener)
{
    /* Clients 21 and 22 call port 80, where IPv6 socket 10 listens and has accepted the first. */
    char v4[] = "0: 0100007F:1001 0100007F:0050 01" COUNTERS "21 1\n"
                "1: 0100007F:1002 0100007F:0050 01" COUNTERS "22 1\n"
                "2: 0500000A:1003 0900000A:0050 01" COUNTERS "23 1\n";
    char v6[] = "0: " ANY6 ":0050 " ANY6 ":0000 0A" COUNTERS "10 1\n"
                "1: " MAPPED ":0050 " MAPPED ":1001 01" COUNTERS "11 1\n"
                "2: " MAPPED ":0050 " MAPPED ":1002 01" COUNTERS "0 1\n";
    AUTO(sockets_free) struct sockets sockets = {0};
    sockets_parse(&sockets, "tcp", v4);
    sockets_parse(&sockets, "tcp6", v6);
    const uint64_t peers[][2] = {{21, 11}, {11, 21}, {22, 10}, {23, 0}};
    for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
        ck_assert_uint_eq(sockets_describe(&sockets, NULL, peers[i][0]).peer_inode, peers[i][1]);
    ck_assert_str_eq(sockets_describe(&sockets, NULL, 22).peer, "TCP to 127.0.0.1:80");
    ck_assert_int_eq(sockets_describe(&sockets, NULL, 11).role, SOCKET_ACCEPTED);
}

UNIT_MAIN("sockets", a_local_connection_leads_to_its_other_end_or_the_listener,
          addresses_read_as_people_write_them, broken_lines_are_passed_over)
