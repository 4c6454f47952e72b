/* The layout of a frame, from a path that a search has followed to it or from it. */
#pragma once

#include "arch/x86_64/search.h"

/** The frame at the end of the present path, which began at a function's entry. */
struct entry_trace x86_layout_since_entry(const struct x86_search *search);

/** The frame at the start of the present path, if that now returns by the address on its stack. */
bool x86_layout_before_return(const struct x86_search *search, struct frame_layout *layout_ret);

/** Likewise if it has taken that address off the stack, and now jumps to it in register @number. */
bool x86_layout_before_jump(const struct x86_search *search, int number,
                            struct frame_layout *layout_ret);
