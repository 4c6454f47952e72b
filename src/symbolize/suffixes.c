#include "symbolize/suffixes.h"

#include <ctype.h>
#include <stdlib.h>

#include "util/memory.h"
#include "util/text.h"

#define DIGITS "0123456789"

/** These are followed by a number. */
static const char *const numbered[] = {".cold.", ".constprop.", ".isra.",       ".lto_priv.",
                                       ".part.", ".clone.",     ".localalias.", ".specialized.",
                                       ".llvm.", ".__uniq.",    ".__part.",     ".memprof.",
                                       ".org.",  NULL};

/** These end any name. */
static const char *const words[] = {".cold",    ".warm",    ".eh",      ".localalias", ".cfi",
                                    ".argprom", ".argelim", ".retelim", NULL};

/** These end mangled names only, because "main.cleanup" is a function of its own in Go. */
static const char *const coroutine_words[] = {".actor", ".resume", ".destroy", ".cleanup", NULL};

static bool is_among(const char *suffix, const char *const *suffixes)
{
    while (*suffixes && strcmp(suffix, *suffixes) != 0)
        suffixes++;
    return *suffixes;
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

static void cut_at_numbered_suffix(char *name)
{
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        if (text_starts_with_any(dot, numbered) && isdigit((unsigned char)strchr(dot + 1, '.')[1]))
            *dot = '\0';
    }
}

/**
 * GCC gives a coroutine's body one parameter, whose type is named for the coroutine's own symbol:
 * _Z3jobPZ3jobiE13_Z3jobi.Frame belongs to _Z3jobi. Leave only that in @name, of @length bytes.
 */
static void unwrap_coroutine_frame(char *name, size_t length)
{
    static const char mark[] = ".Frame";
    char *end = name + length - (name[length - 1] == 'E');
    if ((size_t)(end - name) <= strlen(mark) || !text_starts_with(end - strlen(mark), mark))
        return;
    for (char *at = name, *symbol; (at = strpbrk(at, DIGITS)); at = symbol) {
        size_t size = strtoul(at, &symbol, 10);
        if (size == (size_t)(end - symbol) && size > strlen(mark)) {
            memmove(name, symbol, size - strlen(mark));
            name[size - strlen(mark)] = '\0';
            return;
        }
    }
}

char *suffixes_strip(const char *name)
{
    char *plain = mem_strndup(name, strcspn(name + (*name != '\0'), "@") + 1);
    cut_at_numbered_suffix(plain);

    bool is_mangled = text_starts_with(plain, "_Z") || text_starts_with(plain, "_R");
    size_t length = strlen(plain);
    for (char *dot; (dot = memrchr(plain, '.', length)) && dot != plain; length = dot - plain) {
        /* LLVM numbers the local symbols whose names clash. */
        bool is_counter = is_mangled && is_number(dot + 1);
        if (!is_counter && !is_among(dot, words) && !(is_mangled && is_among(dot, coroutine_words)))
            break;
        *dot = '\0';
    }
    if (is_mangled)
        unwrap_coroutine_frame(plain, length);
    return plain;
}
