#include "report/title.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/text_width.h"

#define MAX_WIDTH 48
#define HEAD_BYTES 28
#define GAP " .. "
/* A saved file may hold a line of any length. */
#define MAX_LINE_BYTES 8192

/** Skip the directory in the word at @word, if that is a path. */
static const char *skip_directory(const char *word)
{
    size_t length = strcspn(word, " ");
    const char *slash = memrchr(word, '/', length);
    return slash && slash + 1 < word + length && !memchr(word, ':', length) ? slash + 1 : word;
}

/** The first argument of an interpreter is a script, whose directory says the least. */
static void drop_script_directory(char *line)
{
    char *word = strchr(line, ' ');
    if (word && word[1] == '/') {
        const char *base = skip_directory(word + 1);
        memmove(word + 1, base, strlen(base) + 1);
    }
}

/** A title ends with its state and a JVM's options with its class, so the middle gives way. */
static char *drop_middle_words(const char *line)
{
    size_t length = strlen(line);
    const char *head_end = memrchr(line, ' ', HEAD_BYTES + 1);
    if (!head_end)
        return text_fit(line, MAX_WIDTH);
    int head = (int)(head_end - line);
    const char *tail = strchr(line + length - (MAX_WIDTH - head - strlen(GAP)) - 1, ' ');
    return tail ? mem_printf("%.*s" GAP "%s", head, line, tail + 1) : text_fit(line, MAX_WIDTH);
}

char *title_shorten(const char *name, const char *command_line)
{
    AUTO_FREE char *bounded = mem_strndup(command_line ?: "", MAX_LINE_BYTES);
    const char *command = skip_directory(bounded);
    /* A name that the process chose may be all that tells it from its siblings. */
    bool adds_name = name && !strstr(command, name);
    AUTO_FREE char *whole =
        mem_printf("%s%s%s", adds_name ? name : "", adds_name && *command ? ": " : "", command);
    AUTO_FREE char *line = text_printable(whole);
    if (text_width(line) > MAX_WIDTH)
        drop_script_directory(line);
    return text_width(line) > MAX_WIDTH ? drop_middle_words(line) : TAKE(line);
}
