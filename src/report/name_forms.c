/*
 * Names are not parsed by language: a profile may mix them, and a foreign file does not say. What
 * all have in common is brackets and scopes. Each function takes time in proportion to the text.
 */
#include "report/name_forms.h"

#include <ctype.h>

#include "util/cleanup.h"
#include "util/text.h"
#include "util/vec.h"

typedef VEC(char) characters;
typedef VEC(size_t) offsets;

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/** The length of "operator<<", "operator()", "->" or " < " at @at, whose signs are no brackets. */
static size_t lookalike_length(const char *at)
{
    if (text_starts_with(at, "operator()") || text_starts_with(at, "operator[]"))
        return strlen("operator()");
    if (text_starts_with(at, "operator")) {
        size_t length = strlen("operator");
        while (length < strlen("operator<=>") && is_one_of(at[length], "<>=-"))
            length++;
        return length;
    }
    return text_starts_with(at, "->") || text_starts_with(at, " < ") ? 2 : 0;
}

/** For each offset at which a bracket opens, that at which it closes; else 0. Free the array. */
static size_t *match_brackets(const char *text)
{
    static const char opening[] = "<([{", closing[] = ">)]}";
    size_t *ends = mem_alloc(strlen(text) + 1, sizeof(size_t));
    AUTO_VEC offsets open = {0};
    for (size_t i = 0; text[i]; i += MAX(lookalike_length(text + i), 1)) {
        if (is_one_of(text[i], opening))
            VEC_PUSH(&open, i);
        if (!is_one_of(text[i], closing))
            continue;
        /* An unclosed '<' within other brackets was a comparison. */
        while (text[i] != '>' && open.count && text[open.items[open.count - 1]] == '<')
            open.count--;
        char wanted = opening[strchr(closing, text[i]) - closing];
        if (open.count && text[open.items[open.count - 1]] == wanted)
            ends[open.items[--open.count]] = i;
    }
    return ends;
}

/** Unlike in Go's `pkg.(*T).f`, Python's `<module>`, Rust's `<T as U>::f` or `f (file.c:1)`. */
static bool opens_arguments(const char *text, size_t at)
{
    if (!at || text[at] == '{')
        return false;
    if (text[at - 1] == ' ')
        return text[at] == '<' && at > 2 && is_one_of(text[at - 2], "<>") && text[at - 3] != ' ';
    return !is_one_of(text[at - 1], ".<([,&*");
}

struct bracket {
    size_t end;
    int depth;      /* how many lists of arguments are open, with this one */
    bool is_hidden; /* those of Rust's `<T as U>::f`, when it is written `T::f` */
};

struct rewriter {
    const char *text;
    const size_t *ends;
    enum name_form form;
    characters out;
    VEC(struct bracket) open;
};

static bool keeps_arguments(enum name_form form, char opening, int depth)
{
    if (form >= NAME_NO_ARGUMENTS || (form == NAME_NO_PARAMETERS && opening == '('))
        return false;
    return form == NAME_PLAIN_ARGUMENTS || depth == 0;
}

/** Each step writes what stands for the text at @at, and returns where to go on. */
static size_t fold_arguments(struct rewriter *rewriter, size_t at)
{
    const char *text = rewriter->text;
    size_t end = rewriter->ends[at];
    characters *out = &rewriter->out;
    if (rewriter->form == NAME_BARE) {
        /* Rust writes `f::<T>`. */
        while (out->count && is_one_of(out->items[out->count - 1], ": "))
            out->count--;
    } else if (end - at <= 3) {
        VEC_APPEND(out, text + at, end - at + 1);
    } else {
        VEC_APPEND(out, ((char[]){text[at], '.', '.', text[end]}), 4);
    }
    bool is_const = text[at] == '(' && text_starts_with(text + end, ") const");
    return end + (is_const ? strlen(") const") : 1);
}

static size_t open_bracket(struct rewriter *rewriter, size_t at)
{
    const char *text = rewriter->text;
    size_t end = rewriter->ends[at];
    int depth = rewriter->open.count ? rewriter->open.items[rewriter->open.count - 1].depth : 0;
    if (text_starts_with(text + at, "(anonymous namespace)::"))
        return end + strlen(")::");
    if (text_starts_with(text + at, "[abi:"))
        return end + 1;
    bool has_arguments = opens_arguments(text, at);
    if (has_arguments && !keeps_arguments(rewriter->form, text[at], depth))
        return fold_arguments(rewriter, at);
    /* A remark, such as an address or a file, is no part of a name. */
    if (!rewriter->open.count && at && text[at - 1] == ' ' && text[at] != '<') {
        VEC_APPEND(&rewriter->out, text + at, end - at + 1);
        return end + 1;
    }
    bool is_hidden = rewriter->form == NAME_BARE && text_starts_with(text + end, ">::");
    VEC_PUSH(&rewriter->open, (struct bracket){end, depth + has_arguments, is_hidden});
    if (!is_hidden)
        VEC_PUSH(&rewriter->out, text[at]);
    return at + 1;
}

static size_t step_in_brackets(struct rewriter *rewriter, size_t at)
{
    const char *rest = rewriter->text + at;
    struct bracket bracket = rewriter->open.items[rewriter->open.count - 1];
    characters *out = &rewriter->out;
    if (bracket.is_hidden && text_starts_with(rest, " as "))
        return bracket.end;
    if (text_starts_with(rest, "::") && out->count &&
        is_word_character(out->items[out->count - 1])) {
        while (out->count && is_word_character(out->items[out->count - 1]))
            out->count--;
        return at + 2;
    }
    rewriter->open.count -= at == bracket.end;
    if (at != bracket.end || !bracket.is_hidden)
        VEC_PUSH(out, *rest);
    return at + 1;
}

char *name_in_form(const char *text, enum name_form form)
{
    if (form == NAME_WHOLE)
        return mem_strdup(text);
    AUTO_FREE size_t *ends = match_brackets(text);
    struct rewriter rewriter = {text, ends, .form = form};
    for (size_t at = 0; text[at];) {
        if (ends[at])
            at = open_bracket(&rewriter, at);
        else if (rewriter.open.count)
            at = step_in_brackets(&rewriter, at);
        else
            VEC_PUSH(&rewriter.out, text[at++]);
    }
    VEC_FREE(&rewriter.open);
    VEC_PUSH(&rewriter.out, '\0');
    return rewriter.out.items;
}

/** What compilers call a closure, which says nothing without the function around it. */
static bool is_closure(const char *part)
{
    static const char *const names[] = {"{", "operator()", "$_", "<lambda>", "<locals>", NULL};
    return text_starts_with_any(part, names) ||
           (text_starts_with(part, "func") && isdigit((unsigned char)part[4]));
}

static bool begins_class(const char *part)
{
    return (isupper((unsigned char)part[0]) && part[1] != ':') || is_one_of(part[0], "(<");
}

/** List where the parts of the word at @start begin, and return its end. */
static size_t split_word(const char *text, const size_t *ends, size_t start, offsets *parts)
{
    /* The dots of a host, an address or a file such as copy.S:12 set no scopes apart. */
    bool is_name = false, has_slash = false;
    size_t at = start;
    VEC_PUSH(parts, start);
    for (; text[at] && (text[at] != ' ' || text_starts_with(text + at, " const::")); at++) {
        if (ends[at]) {
            at = ends[at];
        } else if (text_starts_with(text + at, "::") && text[at + 2] != '<') {
            is_name |= !isdigit((unsigned char)text[at + 2]);
            VEC_PUSH(parts, ++at + 1);
        } else if (text[at] == '$' && is_name && isupper((unsigned char)text[at + 1])) {
            VEC_PUSH(parts, at + 1); /* a nested class of Java */
        } else if (is_one_of(text[at], "./") && at > start && text[at - 1] != '.') {
            has_slash |= text[at] == '/';
            is_name |= text[at] == '.' && (has_slash || begins_class(text + at + 1));
            VEC_PUSH(parts, at + 1);
        }
    }
    if (!is_name || text[start] == '/')
        parts->count = 1;
    return at;
}

char *name_without_scopes(const char *text, int kept)
{
    AUTO_FREE size_t *ends = match_brackets(text);
    AUTO_VEC offsets parts = {0};
    characters out = {0};
    for (size_t start = 0; text[start];) {
        parts.count = 0;
        size_t end = split_word(text, ends, start, &parts);
        while (parts.count > 1 && is_closure(text + parts.items[parts.count - 1]))
            parts.count--;
        size_t first = parts.items[parts.count - MIN(parts.count, (size_t)kept)];
        if (first > start + strlen("..")) {
            VEC_APPEND(&out, "..", 2);
            start = first;
        }
        end += text[end] == ' ';
        VEC_APPEND(&out, text + start, end - start);
        start = end;
    }
    VEC_PUSH(&out, '\0');
    return out.items;
}
