/* HotSpot's records of its Java threads. Those of the collector are not among them. */
#pragma once

#include "runtime/hotspot/layout.h"
#include "runtime/thread_directory.h"

/** Finds JavaThreads. It borrows @vm, and calls remote_begin() whenever it walks the list. */
struct thread_directory hotspot_threads(struct hotspot_vm *vm);

/** The id of the JavaThread @thread in its own namespace, or 0. */
pid_t hotspot_thread_id(const struct hotspot_vm *vm, uint64_t thread);
