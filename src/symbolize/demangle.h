/* Symbol names as people read them. */
#pragma once

/**
 * The readable form of the symbol @name, which the caller frees: C++ with its parameters but no
 * return type, Rust without its hash, and D. The version, and the suffixes that compilers give to
 * parts and copies of a function (.cold, .isra.0), are dropped. Any other name is kept as it is.
 */
char *demangle(const char *name);
