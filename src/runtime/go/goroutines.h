/*
 * All the goroutines of a process. This finds the runtime's globals, g.h reads the record of one
 * goroutine, traceback.h its stack, and census.h groups them.
 */
#pragma once

#include "runtime/goroutines.h"

goroutine_lister go_list_goroutines;
