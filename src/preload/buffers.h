/* SPDX-License-Identifier: MIT */
/* The one instance of the memory that the tool reads. */
#pragma once

#include "macros.h"
#include "shared.h"

INTERNAL extern struct site_memory shared;

/**
 * Call before the tags or the sites are read. A page that was only read looks resident to the tool,
 * which would take it off the process's RSS although it is not in there.
 */
INTERNAL void buffers_prepare_tables(void);
