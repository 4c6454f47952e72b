/* Flame graphs as self-contained SVG. */
#pragma once

#include "report/paths.h"

report_writer report_write_svg;

struct flame_graph {
    const struct labels *labels;
    const struct paths *paths; /* sorted, and not empty */
    const char *title, *subtitle;
    enum measure measure;
    bool is_comparison; /* weights are mean shares, and colour shows their growth */
    bool inverted;
};

void flame_graph_write(FILE *out, const struct flame_graph *graph);

/** The hue, in degrees, at which the colours of a graph of @measure begin. */
unsigned flame_graph_hue(enum measure measure);

/** The hue that @label has by its language. False if it takes that of the measure. */
bool flame_graph_language_hue(const struct labels *labels, const struct label *label,
                              unsigned *hue_ret);

/** Write @text so that it stays text in XML and HTML, whatever bytes it holds. */
void markup_write(FILE *out, const char *text);
