/* The names of system calls, which unlike their numbers are the same on every architecture. */
#pragma once

#include <stdint.h>

/** The name of call @number, or NULL. */
const char *syscall_name(int64_t number);
