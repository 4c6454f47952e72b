/* How a method's frame returns. Each architecture has its own unwind codes, and so its own file. */
#pragma once

#include "elf/image.h"

/** How many words a stub may have pushed on top of its return address. */
#define DOTNET_STUB_MAX_PUSHES 2

/** The frame at @offset in a function, by the unwind codes at @address. Not for an epilogue. */
bool dotnet_unwind_decode(const struct code_reader *memory, uint64_t address, uint64_t offset,
                          struct frame_layout *layout_ret);

/**
 * The codes do not describe epilogues, which keep to a fixed form instead. If the function from
 * @start to @end has begun to take its frame apart at @address, give what is left of that.
 */
bool dotnet_unwind_epilogue(const struct code_reader *memory, uint64_t address, uint64_t start,
                            uint64_t end, struct frame_layout *layout_ret);

/**
 * Where a hijacked return address leads in the runtime's binary @image, or 0. That function is
 * entered by a return, makes room for the true address, has it filled in, and waits.
 */
uint64_t dotnet_unwind_find_hijack(struct image *image);

/** Its frame at @address. Its CFI takes the room for part of the frame, and so is a word off. */
bool dotnet_unwind_hijack(struct image *image, uint64_t entry, uint64_t address,
                          struct frame_layout *layout_ret);
