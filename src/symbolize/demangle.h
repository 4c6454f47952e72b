/* Symbol names as people read them. */
#pragma once

/**
 * The readable form of the symbol @name, which the caller frees: C++ with its parameters but no
 * return type, Rust without its hash, and D. The version, and the suffixes that compilers give to
 * parts and copies of a function (suffixes.h), are dropped. C++ parameters that cannot be shown
 * read "(..)". Any other name is kept as it is.
 */
char *demangle(const char *name);

/**
 * Likewise for one of a binary's many names. *@timeouts starts at 0, and counts those that were
 * made to waste time. After a few, the binary's names stay mangled.
 */
char *demangle_one_of_many(const char *name, unsigned *timeouts);
