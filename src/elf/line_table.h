/*
 * One unit's table of files and lines, of DWARF 2 to 5.
 *
 * It is made of sequences, one for each section of code. A linker that discards a section leaves
 * its sequence behind at address 0 or -1, from where it reaches over live code; one that folds
 * equal functions leaves several at one address. libdw sorts the rows of all sequences together,
 * after which they cannot be told apart.
 */
#pragma once

#include "elf/image.h"
#include "elf/ranges.h"
#include "elf/source_frame.h"
#include "util/bytes.h"
#include "util/cleanup.h"

/** What all the tables of a binary are read from. It must outlive them. */
struct line_sections {
    struct image *image;
    struct bytes lines, strings, line_strings;
    range_list code;   /* the binary's executable sections, sorted */
    size_t bytes_read; /* so far. Tables that overlap could add up to any size */
};

struct line_table;

/** The table at @offset, of a unit that was compiled in @directory. Damage leaves less in it. */
struct line_table *line_table_read(struct line_sections *sections, uint64_t offset,
                                   const char *directory);
void line_table_free(struct line_table *table);
DEFINE_CLEANUP(struct line_table *, line_table_free)

/** Whether a sequence that the linker kept holds @address. */
bool line_table_covers(const struct line_table *table, uint64_t address);

/** Below this address, the unit's other DWARF may be about discarded code as well. */
uint64_t line_table_discarded_end(const struct line_table *table);

/**
 * Set the file and line of @frame to those at @address, if there are any. Among functions that were
 * folded, it takes the one that is declared at @function_line.
 */
void line_table_locate(struct line_table *table, uint64_t address, uint64_t function_line,
                       struct source_frame *frame);

/** The path of the file @number, which lasts as long as @table, or NULL. */
const char *line_table_file(struct line_table *table, uint64_t number);
