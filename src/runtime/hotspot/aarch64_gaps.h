/* Where the interpreter of aarch64 builds its frames and takes them down. */
#pragma once

#include "runtime/hotspot/machine.h"

void hotspot_a64_find_gaps(const struct hotspot_codelet *codelet, hotspot_gaps *gaps);
