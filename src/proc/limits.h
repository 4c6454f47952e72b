/* What the system withholds from attach-prof itself, whichever process it looks at. */
#pragma once

#include "util/error.h"

/** NULL if the kernel counts each thread's time and turns on a core, which sampling rests on. */
struct error *limits_check_schedstat(void);

/** An ERROR_FAILURE that names the limit behind EMFILE, ENFILE or ENOMEM, and how to raise it. */
MUST_USE struct error *limits_explain(int errnum);

/** Likewise for the shortage that was noted, or NULL if there was none. */
MUST_USE struct error *limits_explain_shortage(void);
