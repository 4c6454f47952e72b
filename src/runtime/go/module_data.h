/*
 * Where Go's table of functions is, and the runtime's record of the binary (runtime.moduledata),
 * which says what the table's offsets count from. Neither has a symbol once it is stripped, and
 * linkers differ in which sections they leave, so both are recognised by their contents.
 */
#pragma once

#include "elf/relocations.h"

/** The table's header, in 8-byte words. */
enum {
    GO_HEADER_FUNCTION_COUNT = 1,
    GO_HEADER_TEXT = 3,
    GO_HEADER_NAMES,
    GO_HEADER_UNITS,
    GO_HEADER_FILES,
    GO_HEADER_VALUES,
    GO_HEADER_FUNCTIONS,
    GO_HEADER_WORDS,
};

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

#define GO_MODULE_LATER_WORDS 24

/** All addresses are the binary's own. */
struct go_module_data {
    uint64_t header[GO_HEADER_WORDS];
    uint64_t table, table_size;
    uint64_t text;
    /* The part of the record that releases rearrange, or zeros if it was not found. */
    uint64_t later_words[GO_MODULE_LATER_WORDS];
};

/** Whether Go's linker had a part in @image, whether or not its table can be read. */
bool go_has_linked(struct image *image);

/** False unless @image has a table of Go 1.18 or later. */
bool go_module_data_find(struct image *image, struct go_module_data *data_ret);
