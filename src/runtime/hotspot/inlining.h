/*
 * Which inlined calls are in progress between two points of compiled code. The next point alone
 * would often give a call that has not begun, so only what the points around an instruction agree
 * on is given. Time in a call that has no point thus counts for its caller.
 */
#pragma once

#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/nmethod.h"

/**
 * Give the calls at @pc, which are at least the method itself. Returns whether @pc is in a loop
 * that has no point, where any amount of time can go to calls that are not on record.
 */
bool hotspot_calls_between_points(const struct hotspot_nmethod *nmethod, uint64_t pc,
                                  struct hotspot_chain *chain_ret);
