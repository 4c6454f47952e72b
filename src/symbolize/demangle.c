#include "symbolize/demangle.h"

#include "symbolize/demangler.h"
#include "symbolize/suffixes.h"
#include "util/cleanup.h"
#include "util/text.h"
#include "util/vec.h"

#define MAX_TIMEOUTS 3
#define DIGITS "0123456789"

/** The character that the escape at @text stands for, or 0. Stores the escape's length. */
static uint32_t read_rust_escape(const char *text, size_t *length_ret)
{
    static const struct {
        const char *escape;
        char meaning;
    } named[] = {{"$SP$", '@'}, {"$BP$", '*'}, {"$RF$", '&'}, {"$LT$", '<'},
                 {"$GT$", '>'}, {"$LP$", '('}, {"$RP$", ')'}, {"$C$", ','}};
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        *length_ret = strlen(named[i].escape);
        if (text_starts_with(text, named[i].escape))
            return named[i].meaning;
    }
    size_t digits = text_starts_with(text, "$u") ? strspn(text + 2, DIGITS "abcdef") : 0;
    if (!digits || digits > 6 || text[2 + digits] != '$')
        return 0;
    *length_ret = digits + 3;
    uint32_t code = strtoul(text + 2, NULL, 16);
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    return is_control || (code >= 0xd800 && code < 0xe000) || code > 0x10ffff ? 0 : code;
}

/** At an escape beyond ASCII, libiberty gives up on the rest of that part of a legacy name. */
static char *finish_rust_escapes(const char *name)
{
    AUTO_VEC VEC(uint32_t) codes = {0};
    for (size_t length; *name; name += length) {
        uint32_t code = *name == '$' ? read_rust_escape(name, &length) : 0;
        if (!code && text_starts_with(name, "..")) {
            VEC_PUSH(&codes, ':');
            code = ':';
            length = 2;
        } else if (!code) {
            code = (unsigned char)*name; /* libiberty has checked that it is ASCII */
            length = 1;
        }
        VEC_PUSH(&codes, code);
    }
    return text_from_units(codes.items, codes.count, sizeof(*codes.items));
}

/** The parameters may be too long to print, or in a syntax that is newer than libiberty. */
static char *demangle_cxx(const char *name, unsigned *timeouts)
{
    char *whole = demangler_run(MANGLING_CXX, name, timeouts);
    /* Tables, thunks and guards have no parameters of their own. */
    if (whole || name[2] == 'T' || name[2] == 'G')
        return whole;
    AUTO_FREE char *bare = demangler_run(MANGLING_CXX_NAME, name, timeouts);
    return bare ? mem_printf("%s(..)", bare) : NULL;
}

static char *demangle_symbol(const char *name, unsigned *timeouts)
{
    if (*timeouts >= MAX_TIMEOUTS)
        return NULL;
    if (text_starts_with(name, "_R"))
        return demangler_run(MANGLING_RUST, name, timeouts);
    if (text_starts_with(name, "_D"))
        return demangler_run(MANGLING_D, name, timeouts);
    /* Rust first: its legacy names are valid C++ names too. */
    if (text_starts_with(name, "_ZN") && strstr(name, "17h")) {
        AUTO_FREE char *rust = demangler_run(MANGLING_RUST, name, timeouts);
        if (rust)
            return strchr(rust, '$') ? finish_rust_escapes(rust) : TAKE(rust);
    }
    return text_starts_with(name, "_Z") ? demangle_cxx(name, timeouts) : NULL;
}

/** A block of clang's -fblocks reads like a lambda: __main_block_invoke_2 is main::{block#2}. */
static char *demangle_block(const char *name, unsigned *timeouts)
{
    static const char mark[] = "_block_invoke";
    const char *end = text_starts_with(name, "__") ? strstr(name + 2, mark) : NULL;
    if (!end || end == name + 2)
        return NULL;
    const char *number = end + strlen(mark);
    number += *number == '_';
    int digits = (int)strspn(number, DIGITS);
    if (number[digits] && number[digits] != '.')
        return NULL;
    AUTO_FREE char *owner = mem_strndup(name + 2, end - (name + 2));
    AUTO_FREE char *readable = demangle_symbol(owner, timeouts);
    /* An Objective-C method follows its length. */
    return mem_printf("%s::{block#%.*s}", readable ?: owner + strspn(owner, DIGITS), digits ?: 1,
                      digits ? number : "1");
}

char *demangle_one_of_many(const char *name, unsigned *timeouts)
{
    AUTO_FREE char *plain = suffixes_strip(name);
    return demangle_symbol(plain, timeouts) ?: demangle_block(plain, timeouts) ?: TAKE(plain);
}

char *demangle(const char *name)
{
    unsigned timeouts = 0;
    return demangle_one_of_many(name, &timeouts);
}
