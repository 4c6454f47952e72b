#pragma once

#include "store/input.h"

/** Fill the empty profile of @loaded, and name its unit if that is foreign. */
struct error *pprof_read(const uint8_t *bytes, size_t size, struct loaded_profile *loaded);
