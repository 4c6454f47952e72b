/* A binary rebuilt from a process's memory: its code, CFI and dynamic symbols. */
#pragma once

#include "modules/mapped_binary.h"

#define MEMORY_IMAGE_MAX_BYTES (512 * MIB)

/** How many bytes such a copy takes. */
uint64_t memory_image_size(const struct mapped_binary *binary);

/** The descriptor of an anonymous ELF file with what is loaded of @binary, or -1. */
int memory_image_copy(const struct mapped_binary *binary);
