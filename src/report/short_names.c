#include "report/short_names.h"

#include <ctype.h>

#include "report/name_forms.h"
#include "util/cleanup.h"
#include "util/hash.h"
#include "util/string_pool.h"
#include "util/text.h"
#include "util/text_width.h"
#include "util/vec.h"

#define MOST_SCOPES 6
#define CLASS_AND_METHOD 2
#define TELLING_WIDTH 10 /* of a last part with its two dots */
#define MOST_WORDS_TRIED 32
#define LEAST_WIDTH_FOR_WORD 16

char *short_name_if_clear(const char *text, int width)
{
    for (enum name_form form = NAME_WHOLE; form <= NAME_BARE; form++) {
        AUTO_FREE char *brief = name_in_form(text, form);
        if (text_width(brief) <= width)
            return TAKE(brief);
        /* Template arguments say more than outer scopes, and parameters less. */
        for (int kept = MOST_SCOPES; form >= NAME_NO_PARAMETERS && kept >= CLASS_AND_METHOD;
             kept--) {
            AUTO_FREE char *inner = name_without_scopes(brief, kept);
            if (text_width(inner) <= width)
                return TAKE(inner);
        }
    }
    return NULL;
}

int short_name_least_width(const char *text)
{
    AUTO_FREE char *bare = name_in_form(text, NAME_BARE);
    AUTO_FREE char *method = name_without_scopes(bare, CLASS_AND_METHOD);
    return text_width(method);
}

/** The longest end of @text that takes at most @width bytes, and so no more columns. */
static const char *end_of(const char *text, int width)
{
    size_t length = strlen(text);
    const char *end = text + length - MIN(length, (size_t)MAX(width, 0));
    while ((*end & 0xc0) == 0x80)
        end++;
    return end;
}

/** Where the end of @text begins that a cut to @width keeps. */
static const char *kept_end(const char *text, int width)
{
    const char *none = text + strlen(text), *earliest = end_of(text, width * 2 / 3 - 2);
    const char *colon = strrchr(text, ':'), *remark = strrchr(text, '(');
    /* A phrase is read from the left, but keeps a share or a place in brackets. */
    if (strchr(text, ' '))
        return remark && remark > earliest && remark[-1] == ' ' && strchr(remark, ')') == none - 1
                   ? remark - 1
                   : none;
    /* A file keeps its line, and a name is told by both its ends. */
    if (colon && colon >= earliest && isdigit((unsigned char)colon[1]))
        return colon;
    return end_of(text, (width - 2) / 2);
}

static char *cut(const char *text, int width)
{
    const char *end = kept_end(text, width);
    AUTO_FREE char *start = mem_printf("%.*s", (int)(end - text), text);
    AUTO_FREE char *fitted = text_fit(start, width - text_width(end));
    return mem_printf("%s%s", fitted, end);
}

char *short_name(const char *text, int width)
{
    char *clear = short_name_if_clear(text, width);
    if (clear)
        return clear;
    AUTO_FREE char *bare = name_in_form(text, NAME_BARE);
    AUTO_FREE char *method = name_without_scopes(bare, CLASS_AND_METHOD);
    AUTO_FREE char *last = name_without_scopes(bare, 1);
    /* With a brief last part, as in Parser::new, it is the class that tells. */
    bool last_tells = text_width(last) >= MIN(width / 2, TELLING_WIDTH);
    if (last_tells && text_width(last) <= width)
        return TAKE(last);
    return cut(last_tells ? last : method, width);
}

struct entry {
    const char *name;
    char **shortened;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return strcmp(*a->shortened, *b->shortened) ?: strcmp(a->name, b->name);
}

static size_t shared_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/** The first word from where @name departs from @other that the latter lacks, else the very first.
 */
static char *own_word(const char *name, const char *other)
{
    const char *start = name + shared_length(name, other);
    while (start > name && is_in_word(start[0]) && is_in_word(start[-1]))
        start--;
    AUTO_FREE char *first = NULL;
    for (int tried = 0; tried < MOST_WORDS_TRIED; tried++) {
        while (*start && !is_in_word(*start))
            start++;
        int length = 0;
        while (is_in_word(start[length]))
            length++;
        if (!length)
            break;
        AUTO_FREE char *word = mem_printf("%.*s", length, start);
        if (!strstr(other, word))
            return TAKE(word);
        first = first ?: TAKE(word);
        start += length;
    }
    return TAKE(first);
}

/** @group is sorted by name, so each is most like one of its neighbours. */
static void tell_apart(const struct entry *group, size_t count, int width)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = group[i].name, *before = i ? group[i - 1].name : "";
        const char *after = i + 1 < count ? group[i + 1].name : "";
        bool is_like_before = i && shared_length(name, before) >= shared_length(name, after);
        AUTO_FREE char *word = own_word(name, is_like_before ? before : after);
        if (!word || text_width(name) <= width || width < LEAST_WIDTH_FOR_WORD)
            continue;
        AUTO_FREE char *tag = short_name(word, width / 3);
        AUTO_FREE char *rest = short_name(name, width - text_width(tag) - (int)strlen(" []"));
        free(*group[i].shortened);
        *group[i].shortened = mem_printf("%s [%s]", rest, tag);
    }
}

struct tally {
    struct string_pool texts;
    struct int_map counts;
};

/** Count @text, and return how often it has come by now. */
static size_t tally_add(struct tally *tally, const char *text)
{
    uint64_t key = (uintptr_t)string_pool_add(&tally->texts, text), count = 0;
    int_map_get(&tally->counts, key, &count);
    int_map_put(&tally->counts, key, ++count);
    return count;
}

static void number_if_repeated(const struct entry *entry, int width, struct tally *tally)
{
    AUTO_FREE char *plain = mem_strdup(*entry->shortened);
    for (size_t number; (number = tally_add(tally, plain)) > 1;) {
        AUTO_FREE char *tag = mem_printf(" #%zu", number);
        if (text_width(tag) > width)
            return;
        AUTO_FREE char *rest = short_name(entry->name, width - text_width(tag));
        free(*entry->shortened);
        *entry->shortened = mem_printf("%s%s", rest, tag);
        if (tally_add(tally, *entry->shortened) == 1)
            return;
    }
}

/** A name that fits is never changed, so those are counted first. */
static void number_repeats(const struct entry *entries, size_t count, int width)
{
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++) {
        if (text_width(entries[i].name) <= width)
            tally_add(&tally, entries[i].name);
    }
    for (size_t i = 0; i < count; i++) {
        if (text_width(entries[i].name) > width)
            number_if_repeated(&entries[i], width, &tally);
    }
    string_pool_free(&tally.texts);
    int_map_free(&tally.counts);
}

void short_names(const char *const *names, size_t count, int width, char **shortened)
{
    AUTO_VEC VEC(struct entry) entries = {0};
    for (size_t i = 0; i < count; i++) {
        shortened[i] = short_name(names[i], width);
        VEC_PUSH(&entries, (struct entry){names[i], &shortened[i]});
    }
    VEC_SORT(&entries, compare_entries);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               !strcmp(*entries.items[end].shortened, *entries.items[first].shortened))
            end++;
        if (end - first > 1)
            tell_apart(entries.items + first, end - first, width);
    }
    number_repeats(entries.items, count, width);
}
