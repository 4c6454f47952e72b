/* The picture is complete without its script, which adds hover, zoom and search. */
#include "report/web/svg.h"

#include <math.h>

#include "report/emptiness.h"
#include "report/summary.h"
#include "report/web/assets.h"
#include "util/text_width.h"

/* In pixels. web/flame.js reads the margin and the width of a character from the document. */
#define WIDTH 1200
#define MARGIN 10
#define HEADER 62
#define FOOTER 34
#define ROW 17
#define CHARACTER 7.25
#define NARROWEST 0.05
#define MAX_BOXES 200000

struct box {
    uint32_t label, depth; /* the root has no label */
    double start, weight, growth;
};

typedef VEC(struct box) box_list;

void markup_write(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    for (const char *at = printable; *at; at++) {
        const char *entity = *at == '<'   ? "&lt;"
                             : *at == '>' ? "&gt;"
                             : *at == '&' ? "&amp;"
                                          : NULL;
        if (entity)
            fputs(entity, out);
        else
            fputc(*at, out);
    }
}

/** Close the @open boxes from @depth up at @end, and keep those that are wide enough. */
static void close_boxes(box_list *open, size_t depth, const struct box *end, double least,
                        box_list *boxes)
{
    while (open->count > depth) {
        struct box box = open->items[--open->count];
        box.weight = end->start - box.start;
        box.growth = end->growth - box.growth;
        if (box.weight >= least)
            VEC_PUSH(boxes, box);
    }
}

/** Sorted paths share their boxes with their neighbours. The root comes last. Gives up past @most.
 */
static void lay_out(const struct paths *paths, double least, size_t most, box_list *boxes)
{
    AUTO_VEC box_list open = {0};
    struct box next = {.label = PROFILE_NONE};
    VEC_PUSH(&open, next);
    boxes->count = 0;
    VEC_FOREACH (path, &paths->all) {
        if (boxes->count > most)
            return;
        uint32_t shared = path == paths->all.items ? 0 : paths_shared_length(paths, path - 1, path);
        close_boxes(&open, shared + 1, &next, least, boxes);
        for (next.depth = shared + 1; next.depth <= path->length; next.depth++) {
            next.label = paths_steps(paths, path)[next.depth - 1];
            VEC_PUSH(&open, next);
        }
        next.start += path->weight;
        next.growth += path->growth;
    }
    close_boxes(&open, 0, &next, least, boxes);
}

unsigned flame_graph_hue(enum measure measure)
{
    static const unsigned hues[MEASURE_COUNT] = {8, 180, 85, 85, 8};
    return hues[measure];
}

bool flame_graph_language_hue(const struct labels *labels, const struct label *label,
                              unsigned *hue_ret)
{
    /* No measure has the kernel's. The others may, so beside them native code is always red. */
    static const unsigned hues[LANGUAGE_COUNT] = {
        [LANGUAGE_KERNEL] = 245, [LANGUAGE_GO] = 170,     [LANGUAGE_PYTHON] = 200,
        [LANGUAGE_JAVA] = 95,    [LANGUAGE_DOTNET] = 295, [LANGUAGE_JAVASCRIPT] = 135,
    };
    *hue_ret = hues[label->language] ?: flame_graph_hue(MEASURE_CPU);
    return hues[label->language] || labels->has_languages;
}

static void write_fill(FILE *out, const struct flame_graph *graph, const struct box *box,
                       const struct label *label, double most_growth)
{
    if (graph->is_comparison) {
        int pale = 238 - (int)(125 * sqrt(fabs(box->growth) / most_growth));
        int strong = pale == 238 ? pale : 255;
        bool grew = box->growth > 0;
        fprintf(out, "#%02x%02x%02x", grew ? strong : pale, pale, grew ? pale : strong);
        return;
    }
    bool in_library = label->module && strstr(label->module, ".so");
    unsigned hash = hash_bytes(0, label->text, strlen(label->text));
    unsigned saturation = label->kind == LABEL_MARKER ? 0 : label->kind == LABEL_UNNAMED ? 18 : 85;
    unsigned hue;
    if (!flame_graph_language_hue(graph->labels, label, &hue))
        hue = flame_graph_hue(graph->measure);
    hue += in_library * 30;
    bool is_pale = label->kind != LABEL_FUNCTION || label->language == LANGUAGE_KERNEL;
    fprintf(out, "hsl(%u,%u%%,%u%%)", hue + hash % 20, saturation,
            (is_pale ? 75 : 64) + (hash >> 8) % 8);
}

static void write_figures(FILE *out, const struct flame_graph *graph, const struct box *box,
                          double total)
{
    if (graph->is_comparison)
        fprintf(out, " (%.2f%% before, %.2f%% after)", fabs(100 * (box->weight - box->growth / 2)),
                fabs(100 * (box->weight + box->growth / 2)));
    else
        fprintf(out, " (%s, %.2f%%)", measure_text(graph->measure, box->weight).text,
                100 * box->weight / total);
}

static void write_box(FILE *out, const struct flame_graph *graph, const struct box *box, int y,
                      double total, double most_growth)
{
    static const struct label root = {.text = "all", .kind = LABEL_MARKER};
    const struct label *label =
        box->label == PROFILE_NONE ? &root : &graph->labels->all.items[box->label];
    double x = MARGIN + (WIDTH - 2 * MARGIN) * (box->start / total);
    double width = (WIDTH - 2 * MARGIN) * (box->weight / total);

    fprintf(out, "<g data-box=\"%u %.9f %.9f\"><title>", box->depth, box->start / total,
            box->weight / total);
    markup_write(out, label->text);
    write_figures(out, graph, box, total);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
            width, ROW - 1);
    write_fill(out, graph, box, label, most_growth);
    fprintf(out, "\"/><text x=\"%.2f\" y=\"%d\">", x + 3, y + ROW - 5);
    int room = (int)((width - 6) / CHARACTER);
    if (room >= 3) {
        AUTO_FREE char *fitted = text_fit(label->text, room);
        markup_write(out, fitted);
    }
    fputs("</text></g>\n", out);
}

static void write_header(FILE *out, const struct flame_graph *graph, int height)
{
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" data-margin=\"%d\" data-character=\"%g\">\n"
            "<style><![CDATA[\n%s]]></style>\n"
            "<rect id=\"background\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"26\">",
            WIDTH, height, WIDTH, height, MARGIN, CHARACTER, asset_flame_css, MARGIN);
    markup_write(out, graph->title);
    fprintf(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"46\">", MARGIN);
    markup_write(out, graph->subtitle);
    fprintf(out,
            "</text>\n<text id=\"search\" class=\"control\" x=\"100%%\" dx=\"-%d\" y=\"26\" "
            "tabindex=\"0\" role=\"button\"/>\n"
            "<text id=\"matched\" x=\"100%%\" dx=\"-%d\" y=\"46\"/>\n"
            "<text id=\"details\" x=\"%d\" y=\"%d\"/>\n",
            MARGIN, MARGIN, MARGIN, height - 12);
}

void flame_graph_write(FILE *out, const struct flame_graph *graph)
{
    double total = 0;
    VEC_FOREACH (path, &graph->paths->all)
        total += path->weight;
    AUTO_VEC box_list boxes = {0};
    double least = total * (NARROWEST / WIDTH);
    size_t most;
    do {
        most = least > 0 && 4 * least < total ? MAX_BOXES : SIZE_MAX;
        lay_out(graph->paths, least, most, &boxes);
        least *= 4;
    } while (boxes.count > most);

    uint32_t deepest = 0;
    double most_growth = 0.05; /* so that noise stays pale */
    VEC_FOREACH (box, &boxes) {
        deepest = MAX(deepest, box->depth);
        most_growth = MAX(most_growth, fabs(box->growth));
    }
    write_header(out, graph, HEADER + (int)(deepest + 1) * ROW + FOOTER);
    fputs("<g id=\"frames\">\n", out);
    VEC_FOREACH (box, &boxes) {
        int row = (int)(graph->inverted ? box->depth : deepest - box->depth);
        write_box(out, graph, box, HEADER + row * ROW, total, most_growth);
    }
    fprintf(out, "</g>\n<script><![CDATA[\n%s%s]]></script>\n</svg>\n", asset_search_js,
            asset_flame_js);
}

struct error *report_write_svg(FILE *out, const struct profile *profile,
                               const struct report_options *options)
{
    enum measure measure = measure_choose(profile, options->weight);
    TRY(emptiness_check(measure, profile));
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    AUTO_PATHS struct paths paths = {0};
    paths_collect(&paths, labels, measure, options->reverse);

    AUTO_SUMMARY struct summary summary;
    summary_build(&summary, labels, measure);
    AUTO_FREE char *subtitle =
        mem_printf("Width is %s%s  |  %s", measure_name(measure),
                   options->reverse ? ", merged from the innermost frame" : "", summary.figures);
    struct flame_graph graph = {
        .labels = labels,
        .paths = &paths,
        .title = options->title ?: summary.subject,
        .subtitle = subtitle,
        .measure = measure,
        .inverted = options->inverted,
    };
    flame_graph_write(out, &graph);
    return NULL;
}
