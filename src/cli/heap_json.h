/* The JSON of `heap`, with every process and every row. */
#pragma once

#include <stdio.h>

#include "cli/heap_wording.h"

void heap_write_json(FILE *out, const struct heap_report *report);
