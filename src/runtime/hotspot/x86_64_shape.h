/*
 * How much of a compiled frame is in place at some instruction. The size on record holds at calls,
 * but not in prologues, epilogues and the stretches that push something for a moment. All of those
 * are short, so the code is followed until it returns or has evidently come to its whole frame.
 */
#pragma once

#include "runtime/hotspot/nmethod.h"

/** That of a frame of @bytes, with the return address; or that has nothing else, for 0. */
struct frame_layout hotspot_whole_frame(uint32_t bytes);

/** False if the code moves the stack pointer in a way that cannot be followed. */
bool hotspot_frame_at(const struct hotspot_nmethod *nmethod, uint64_t pc,
                      struct frame_layout *layout_ret);
