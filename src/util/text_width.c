#include "util/text_width.h"

#include <ctype.h>

#include "util/cleanup.h"
#include "util/text.h"
#include "util/vec.h"

/* Not wcwidth(): that needs locale files, which a static binary on a bare host does not have. */
static int code_width(uint32_t code)
{
    static const struct {
        uint32_t first, last;
        int width;
    } ranges[] = {
        {0x0300, 0x036f, 0}, {0x1100, 0x115f, 2},   {0x200b, 0x200f, 0},   {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},
        {0xff00, 0xff60, 2}, {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (size_t i = 0; i < ARRAY_SIZE(ranges) && code >= ranges[i].first; i++) {
        if (code <= ranges[i].last)
            return ranges[i].width;
    }
    return 1;
}

/** The length in bytes of the longest start of @text that fits @limit. Stores its width. */
static size_t measure_start(const char *text, int limit, int *width_ret)
{
    size_t length = 0;
    for (*width_ret = 0; text[length];) {
        uint32_t code;
        size_t step = text_decode(text + length, &code);
        if (code_width(code) > limit - *width_ret)
            break;
        *width_ret += code_width(code);
        length += MAX(step, 1);
    }
    return length;
}

int text_width(const char *text)
{
    int width;
    measure_start(text, INT32_MAX, &width);
    return width;
}

/** @text with the inside of each bracket that directly follows a name replaced by two dots. */
static char *collapse_brackets(const char *text, char open, char close)
{
    VEC(char) out = {0};
    for (const char *at = text; *at; at++) {
        VEC_PUSH(&out, *at);
        if (*at != open || at == text || at[-1] == ' ' || at[-1] == '.')
            continue;
        const char *end = at + 1;
        for (int depth = 1; *end && (depth += (*end == open) - (*end == close)) > 0;)
            end++;
        if (!*end) {
            VEC_APPEND(&out, at + 1, end - at - 1);
            break;
        }
        if (end - at > 3) {
            VEC_APPEND(&out, "..", 2);
            at = end - 1;
        }
    }
    VEC_PUSH(&out, '\0');
    return out.items;
}

/**
 * Take @excess bytes or so of namespace from the word at @word, if it is like
 * `com.shop.Ledger.add`, whose end says the most.
 */
static void drop_namespace(char *word, size_t excess)
{
    size_t length = strcspn(word, " ");
    char *method = memrchr(word, '.', length);
    while (method && method > word && method[-1] == '.') /* as in `Ledger..ctor` */
        method--;
    char *last = method ? memrchr(word, '.', method - word) : NULL;
    if (!last || last - word < 2 || !(isupper((unsigned char)last[1]) || last[1] == '<'))
        return;
    char *dot = excess < (size_t)(last - word) ? strchr(word + excess + 1, '.') : last;
    *word = '.';
    memmove(word + 1, dot, strlen(dot) + 1);
}

static int word_width(const char *text)
{
    AUTO_FREE char *word = mem_strndup(text, strcspn(text, " "));
    return text_width(word);
}

char *text_fit(const char *text, int width)
{
    if (text_width(text) <= width)
        return mem_strdup(text);
    AUTO_FREE char *no_parameters = collapse_brackets(text, '(', ')');
    if (text_width(no_parameters) <= width)
        return TAKE(no_parameters);
    AUTO_FREE char *bare = collapse_brackets(no_parameters, '<', '>');
    int excess = text_width(bare) - width;
    for (char *word = bare; *word && excess > 0; word += strspn(word, " ")) {
        int before = word_width(word);
        drop_namespace(word, excess);
        excess -= before - word_width(word);
        word += strcspn(word, " ");
    }
    if (text_width(bare) <= width)
        return TAKE(bare);
    int used, dots = MAX(MIN(width, 2), 0);
    return mem_printf("%.*s%.*s", (int)measure_start(bare, width - dots, &used), bare, dots, "..");
}
