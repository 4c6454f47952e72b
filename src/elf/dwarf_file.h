/* The DWARF of one file, opened with libdw so that only the parts that are used cost memory. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/file.h"

/** No more than this is decompressed from one file. */
#define DWARF_FILE_MAX_UNPACKED_BYTES (2 * GIB)

enum dwarf_purpose {
    DWARF_FOR_FRAMES, /* .debug_frame alone */
    DWARF_FOR_LINES,  /* units, functions and line tables */
    DWARF_FOR_SPLIT,  /* those of a .dwo or .dwp file, as bytes: libdw is not started */
};

struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;
    void *mapping;
    size_t size;
    void *unpacked; /* all sections that were compressed, or NULL */
    size_t unpacked_size;
    struct debug_account *account;
    const Elf_Data *texts[3]; /* the sections that hold strings, or NULL */
};

/**
 * Map @file, which must outlive the result. The first call installs a SIGBUS handler by which
 * pages that a truncation took away read as zeros: check elf_file_is_intact() after each use.
 * The same befalls all pages if a guard strikes (util/debug_guard.h). A file that is over the
 * budget of its account is refused.
 */
struct error *dwarf_file_open(const struct elf_file *file, enum dwarf_purpose purpose,
                              struct dwarf_file *dwarf_ret);

/** Accepts a zeroed one. */
void dwarf_file_close(struct dwarf_file *file);

/** Whether @text, which libdw found in a section of @file, runs over the end of that section. */
bool dwarf_file_cuts_string(const struct dwarf_file *file, const char *text);

/** Give back the pages that have been read so far. They return when they are next used. */
void dwarf_file_trim(const struct dwarf_file *file);
