/* What compilers and linkers add to a symbol's name for a part or a copy of a function. */
#pragma once

/**
 * The symbol of the function that @name belongs to, which the caller frees: without its version,
 * and without suffixes such as .cold, .isra.0 or a coroutine's .resume. Those that mean other code,
 * such as ._omp_fn.0 or .avx2, stay.
 */
char *suffixes_strip(const char *name);
