/* Folded stacks: "outer;inner COUNT", one stack a line. */
#include "store/folded_write.h"

#include <math.h>

#include "report/emptiness.h"
#include "report/paths.h"
#include "util/clock.h"

static void write_name(FILE *out, const char *name, bool starts_line)
{
    /* Otherwise the line would be read as a comment. */
    if (starts_line && *name == '#') {
        fputs("\\x23", out);
        name++;
    }
    for (;; name++) {
        size_t length = strcspn(name, ";");
        fwrite(name, 1, length, out);
        name += length;
        if (!*name)
            break;
        fputc(':', out);
    }
}

/** In plain decimals, since other readers of the format take no exponent. */
static void write_count(FILE *out, double count)
{
    const int significant_digits = 15;
    int decimals = count == floor(count) ? 0 : significant_digits - 1 - (int)floor(log10(count));
    AUTO_FREE char *text = mem_printf("%.*f", MAX(decimals, 0), count);
    int length = (int)strlen(text);
    while (decimals > 0 && text[length - 1] == '0')
        length--;
    fprintf(out, " %.*s\n", length - (text[length - 1] == '.'), text);
}

struct error *report_write_folded(FILE *out, const struct profile *profile,
                                  const struct report_options *options)
{
    enum measure measure = measure_choose(profile, options->weight);
    TRY(emptiness_check(measure, profile));
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    AUTO_PATHS struct paths paths = {0};
    paths_collect(&paths, labels, measure, false);

    bool is_time = measure == MEASURE_CPU || measure == MEASURE_WALL;
    VEC_FOREACH (path, &paths.all) {
        for (uint32_t i = 0; i < path->length; i++) {
            if (i)
                fputc(';', out);
            write_name(out, labels_marked_text(labels, paths_steps(&paths, path)[i]), i == 0);
        }
        write_count(out, is_time ? MAX(round(path->weight / NS_PER_US), 1) : path->weight);
    }
    return NULL;
}
