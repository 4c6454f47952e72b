#include "symbolize/demangle.h"

#include "config.h"

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#undef ARRAY_SIZE /* libiberty has its own */

#include <setjmp.h>

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/text.h"

#define MAX_NAME_BYTES (16 * KIB)

/** libiberty's D demangler cannot be stopped, and back references make its work exponential. */
#define MAX_D_NAME_BYTES 200

struct output {
    char text[MAX_NAME_BYTES];
    size_t length;
    jmp_buf overflow;
};

typedef int demangler(const char *name, int options, demangle_callbackref callback, void *opaque);

/** A short name can expand without end, and the only way to stop libiberty is to leave it. */
static void append(const char *piece, size_t length, void *opaque)
{
    struct output *output = opaque;
    if (length > sizeof(output->text) - output->length)
        longjmp(output->overflow, 1);
    if (length)
        memcpy(output->text + output->length, piece, length);
    output->length += length;
}

static char *run_demangler(demangler *run, const char *name, int options)
{
    struct output output;
    output.length = 0;
    if (setjmp(output.overflow))
        return NULL;
    if (!run(name, options, append, &output) || !output.length)
        return NULL;
    return mem_strndup(output.text, output.length);
}

static bool is_clone_suffix(const char *suffix)
{
    static const char *const numbered[] = {".cold.", ".constprop.", ".isra.",   ".lto_priv.",
                                           ".part.", ".llvm.",      ".__uniq.", ".specialized."};
    if (strcmp(suffix, ".cold") == 0 || strcmp(suffix, ".localalias") == 0)
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(numbered); i++) {
        if (text_starts_with(suffix, numbered[i]) &&
            strspn(suffix + strlen(numbered[i]), "0123456789"))
            return true;
    }
    return false;
}

static char *strip_suffixes(const char *name)
{
    char *plain = mem_strndup(name, strcspn(name + (*name != '\0'), "@") + 1);
    for (char *dot = plain; *dot && (dot = strchr(dot + 1, '.'));) {
        if (is_clone_suffix(dot))
            *dot = '\0';
    }
    return plain;
}

char *demangle(const char *name)
{
    AUTO_FREE char *plain = strip_suffixes(name);
    char *readable = NULL;
    /* Rust first: its legacy names are valid C++ names too. */
    if (text_starts_with(plain, "_R") || text_starts_with(plain, "_ZN"))
        readable = run_demangler(rust_demangle_callback, plain, 0);
    if (!readable && text_starts_with(plain, "_Z"))
        readable = run_demangler(cplus_demangle_v3_callback, plain,
                                 DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    if (text_starts_with(plain, "_D") && strlen(plain) <= MAX_D_NAME_BYTES)
        readable = cplus_demangle(plain, DMGL_DLANG);
    return readable ? readable : TAKE(plain);
}
