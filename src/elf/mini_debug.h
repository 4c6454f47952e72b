/* MiniDebugInfo: the xz-compressed symbol table that Fedora and RHEL leave in stripped binaries. */
#pragma once

#include "elf/file.h"

/** The ELF file inside the .gnu_debugdata section of @file, or NULL. */
struct elf_file *mini_debug_open(const struct elf_file *file);
