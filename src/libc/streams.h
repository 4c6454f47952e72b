/* The standard streams of glibc's stdio. */
#pragma once

#include "modules/address_space.h"

/** "stdout" or the like if the lock at @address is that stream's, or NULL. */
const char *streams_name_lock(struct address_space *space, uint64_t address);
