#include "probe/probe.h"

struct error *probe_check_permitted(void)
{
    return error_new(ERROR_FAILURE, "cannot place probes");
}

const struct site_source site_source_probe = {.name = "probe"};
