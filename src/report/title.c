#include "report/title.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/text_width.h"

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
static char *drop_middle_words(const char *line, int width)
{
    int room = width - (int)strlen(GAP);
    const char *end = line + strlen(line), *last = strrchr(line, ' ') ?: line;
    int most = MIN(width * 3 / 5, room - (int)(end - last - 1));
    const char *head_end = most > 0 ? memrchr(line, ' ', most + 1) : NULL;
    if (!head_end)
        return text_fit(line, width);
    int head = (int)(head_end - line);
    const char *tail = strchr(end - (room - head) - 1, ' ') ?: last;
    return mem_printf("%.*s" GAP "%s", head, line, tail + 1);
}

char *title_fit(const char *name, const char *command_line, int width)
{
    width = MAX(width, TITLE_LEAST_WIDTH);
    AUTO_FREE char *bounded = mem_strndup(command_line ?: "", MAX_LINE_BYTES);
    const char *command = skip_directory(bounded);
    /* A name that the process chose may be all that tells it from its siblings. */
    bool adds_name = name && !strstr(command, name);
    AUTO_FREE char *whole =
        mem_printf("%s%s%s", adds_name ? name : "", adds_name && *command ? ": " : "", command);
    AUTO_FREE char *line = text_printable(whole);
    if (text_width(line) > width)
        drop_script_directory(line);
    return text_width(line) > width ? drop_middle_words(line, width) : TAKE(line);
}

char *title_shorten(const char *name, const char *command_line)
{
    return title_fit(name, command_line, TITLE_WIDTH);
}
