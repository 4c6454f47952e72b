/* Where functions start and end according to .eh_frame, which libdw does not tell. */
#pragma once

#include "elf/file.h"
#include "elf/ranges.h"

/** Fill @ranges, sorted, with the range of each frame description entry (FDE) of @file. */
void fde_index_read(const struct elf_file *file, range_list *ranges);
