/* The other end of a UNIX socket, which only the kernel's socket diagnostics tell. */
#pragma once

#include "proc/process.h"

/** Its inode, or 0. In another network namespace than ours this takes CAP_SYS_ADMIN. */
uint32_t unix_peer_find(struct process *process, uint32_t inode);
