/* Leaves a child behind that holds a perf event open for good. tests/guest/init says why. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "target.h"

int main(void)
{
    struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(dummy), .config = PERF_COUNT_SW_DUMMY};
    REQUIRE(syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0) >= 0);
    REQUIRE(daemon(1, 0) == 0);
    pause();
}
