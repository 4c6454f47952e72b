/* HotSpot's records of its Java threads. Those of the collector are not among them. */
#pragma once

#include "runtime/hotspot/layout.h"
#include "runtime/thread_directory.h"

/** Finds JavaThreads. It borrows @vm, and calls remote_begin() whenever it walks the list. */
struct thread_directory hotspot_threads(struct hotspot_vm *vm);

/** The id of the JavaThread @thread in its own namespace, or 0. */
pid_t hotspot_thread_id(const struct hotspot_vm *vm, uint64_t thread);

/** The JavaThread of @ns_tid in the directory @threads, checked to be so still; or 0. */
uint64_t hotspot_thread_find(struct thread_directory *threads, pid_t ns_tid);

typedef VEC(uint64_t) hotspot_thread_list;

/** Append the JavaThreads that there are now. */
void hotspot_list_threads(const struct hotspot_vm *vm, hotspot_thread_list *list);
