#pragma once

#include "store/input.h"

/** Fill the empty profile of @loaded. */
struct error *folded_read(const char *bytes, size_t size, struct loaded_profile *loaded);
