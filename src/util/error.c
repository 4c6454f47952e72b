#include "util/error.h"

#include <string.h>

#include "util/memory.h"

#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = mem_vprintf(format, arguments_);                                             \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })

struct error *error_new(enum error_kind kind, const char *format, ...)
{
    struct error *error = MEM_NEW(struct error);
    error->kind = kind;
    error->message = FORMAT_ARGUMENTS(format);
    return error;
}

struct error *error_errno(const char *format, ...)
{
    int errnum = errno;
    AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
    struct error *error = error_new(ERROR_FAILURE, "%s: %s", what, strerror(errnum));
    error->errnum = errnum;
    return error;
}

struct error *error_hint(struct error *error, const char *format, ...)
{
    char *hint = FORMAT_ARGUMENTS(format); /* which may quote the old one */
    free(error->hint);
    error->hint = hint;
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *old = error->message;
    error->message = mem_printf("%s: %s", context, old);
    return error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}
