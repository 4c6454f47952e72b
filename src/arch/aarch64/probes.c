#include "arch/probes.h"

/* The points of probes are not found in this machine's code, so --probe is refused. */
const struct probe_arch probe_arch = {0};
