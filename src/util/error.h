/*
 * util/ has the idioms that all other code is written in: errors as objects (here), ownership that
 * ends with a scope (cleanup.h), allocation that does not fail (memory.h), vectors and hash tables.
 * A function that can fail returns NULL, or an error that the caller owns.
 */
#pragma once

#include "util/cleanup.h"
#include "util/macros.h"

/** The values are the documented exit statuses. */
enum error_kind {
    ERROR_FAILURE = 1,
    ERROR_USAGE = 2,
    ERROR_NO_PROCESS = 3,
    ERROR_NOT_PERMITTED = 4,
    ERROR_TRACED = 5,
    ERROR_EMPTY = 6,
    ERROR_CANNOT_RUN = 126,
    ERROR_COMMAND_NOT_FOUND = 127,
};

struct error {
    enum error_kind kind;
    int errnum;    /* 0 unless made by error_errno() */
    char *message; /* what failed and why */
    char *hint;    /* what to do next, or NULL */
};

MUST_USE __attribute__((returns_nonnull)) struct error *error_new(enum error_kind kind,
                                                                  const char *format, ...)
    PRINTF_LIKE(2, 3);

/** An ERROR_FAILURE whose message ends with the description of the current errno. */
MUST_USE __attribute__((returns_nonnull)) struct error *error_errno(const char *format, ...)
    PRINTF_LIKE(1, 2);

/** Set the hint of @error, and return @error. */
MUST_USE __attribute__((returns_nonnull)) struct error *error_hint(struct error *error,
                                                                   const char *format, ...)
    PRINTF_LIKE(2, 3);

/** Put "context: " before the message of @error, and return @error. */
MUST_USE __attribute__((returns_nonnull)) struct error *error_context(struct error *error,
                                                                      const char *format, ...)
    PRINTF_LIKE(2, 3);

/** Accepts NULL. */
void error_free(struct error *error);
DEFINE_CLEANUP(struct error *, error_free)
#define AUTO_ERROR AUTO(error_freep)

/** Return the error of @call, if there is one, from the calling function. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *error_ = (call);                                                             \
        if (error_)                                                                                \
            return error_;                                                                         \
    } while (0)
