/* The picture is complete without its script, which adds hover, zoom and search. */
#include "report/web/svg.h"

#include <limits.h>
#include <math.h>

#include "report/basis.h"
#include "report/emptiness.h"
#include "report/summary.h"
#include "report/web/assets.h"
#include "util/text_width.h"

/* In pixels. web/flame.js reads those that it needs from the document. */
#define WIDTH 1200
#define MARGIN 10
#define HEADER 62
#define FOOTER 34
#define ROW 17
#define CHARACTER 7.25
#define NARROWEST 0.05
#define MAX_BOXES 200000
#define MAX_NAME_BYTES (32 * MIB) /* in all boxes together, or else the longest names are cut */
#define UNCUT_NAME_BYTES 128

struct box {
    uint32_t label, depth; /* the root has no label */
    double start, weight, growth;
};

/** What is written for a label. A recursion has the same one in many boxes of the same width. */
struct caption {
    char *name, *fitted;
    int room; /* that it was fitted to */
};

struct painter {
    const struct flame_graph *graph;
    const char *unit; /* a foreign one, or NULL */
    double total, most_growth;
    size_t name_limit;
    struct caption *captions; /* by label, and then that of the root */
};

struct open_box {
    struct box box;
    size_t first_path;
};

typedef VEC(struct open_box) open_boxes;

struct layout {
    double least; /* the weight that a box needs to be drawn */
    VEC(struct box) boxes;
    uint32_t *drawn; /* for each path, how many of its steps have a box */
};

static void write_escaped(FILE *out, const char *printable)
{
    for (const char *at = printable; *at; at++) {
        size_t length = strcspn(at, "<>&");
        fwrite(at, 1, length, out);
        at += length;
        if (!*at)
            break;
        fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
    }
}

void markup_write(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    write_escaped(out, printable);
}

/** Close the @open boxes from @depth up at @end, and keep those that are wide enough. */
static void close_boxes(open_boxes *open, size_t depth, const struct open_box *end,
                        struct layout *layout)
{
    while (open->count > depth) {
        const struct open_box *closing = &open->items[--open->count];
        struct box box = closing->box;
        box.weight = end->box.start - box.start;
        box.growth = end->box.growth - box.growth;
        if (box.weight < layout->least)
            continue;
        VEC_PUSH(&layout->boxes, box);
        for (size_t i = closing->first_path; i < end->first_path; i++)
            layout->drawn[i] = MAX(layout->drawn[i], box.depth);
    }
}

/** Sorted paths share their boxes with their neighbours. The root comes last. Gives up past @most.
 */
static void lay_out(const struct paths *paths, size_t most, struct layout *layout)
{
    AUTO_VEC open_boxes open = {0};
    struct open_box next = {.box.label = PROFILE_NONE};
    VEC_PUSH(&open, next);
    layout->boxes.count = 0;
    VEC_FOREACH (path, &paths->all) {
        if (layout->boxes.count > most)
            return;
        uint32_t shared = next.first_path ? paths_shared_length(paths, path - 1, path) : 0;
        close_boxes(&open, shared + 1, &next, layout);
        for (next.box.depth = shared + 1; next.box.depth <= path->length; next.box.depth++) {
            next.box.label = paths_steps(paths, path)[next.box.depth - 1];
            VEC_PUSH(&open, next);
        }
        layout->drawn[next.first_path++] = 0;
        next.box.start += path->weight;
        next.box.growth += path->growth;
    }
    close_boxes(&open, 0, &next, layout);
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

static void write_fill(FILE *out, const struct painter *painter, const struct box *box,
                       const struct label *label)
{
    const struct flame_graph *graph = painter->graph;
    if (graph->is_comparison) {
        int pale = 238 - (int)(125 * sqrt(fabs(box->growth) / painter->most_growth));
        int strong = pale == 238 ? pale : 255;
        bool grew = box->growth > 0;
        fprintf(out, "#%02x%02x%02x", grew ? strong : pale, pale, grew ? pale : strong);
        return;
    }
    bool in_library = label->module &&
                      memmem(label->module, strnlen(label->module, NAME_MAX), ".so", strlen(".so"));
    unsigned hash = hash_bytes(0, label->text, strnlen(label->text, painter->name_limit));
    unsigned saturation = label->kind == LABEL_MARKER ? 0 : label->kind == LABEL_UNNAMED ? 18 : 85;
    unsigned hue;
    if (!flame_graph_language_hue(graph->labels, label, &hue))
        hue = flame_graph_hue(graph->measure);
    hue += in_library * 30;
    bool is_pale = label->kind != LABEL_FUNCTION || label->language == LANGUAGE_KERNEL;
    fprintf(out, "hsl(%u,%u%%,%u%%)", hue + hash % 20, saturation,
            (is_pale ? 75 : 64) + (hash >> 8) % 8);
}

static void write_figures(FILE *out, const struct painter *painter, const struct box *box)
{
    if (painter->graph->is_comparison) {
        fprintf(out, " (%.2f%% before, %.2f%% after)", fabs(100 * (box->weight - box->growth / 2)),
                fabs(100 * (box->weight + box->growth / 2)));
        return;
    }
    AUTO_FREE char *amount = measure_text_with(painter->unit, painter->graph->measure, box->weight);
    fputs(" (", out);
    markup_write(out, amount);
    fprintf(out, ", %.2f%%)", 100 * box->weight / painter->total);
}

static void write_box(FILE *out, const struct painter *painter, const struct box *box, int y)
{
    static const struct label root = {.text = "all", .kind = LABEL_MARKER};
    const struct labels *labels = painter->graph->labels;
    bool is_root = box->label == PROFILE_NONE;
    const struct label *label = is_root ? &root : &labels->all.items[box->label];
    struct caption *caption = &painter->captions[is_root ? labels->all.count : box->label];
    caption->name = caption->name ?: label_cut(label->text, painter->name_limit);
    double start = box->start / painter->total, share = box->weight / painter->total;
    double x = MARGIN + (WIDTH - 2 * MARGIN) * start, width = (WIDTH - 2 * MARGIN) * share;

    fprintf(out, "<g data-box=\"%u %.9f %.9f\"><title>", box->depth, start, share);
    write_escaped(out, caption->name);
    write_figures(out, painter, box);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
            width, ROW - 1);
    write_fill(out, painter, box, label);
    fprintf(out, "\"/><text x=\"%.2f\" y=\"%d\">", x + 3, y + ROW - 5);
    int room = (int)((width - 6) / CHARACTER);
    if (room >= 3 && room != caption->room) {
        free(caption->fitted);
        caption->fitted = text_fit(caption->name, room);
        caption->room = room;
    }
    if (room >= 3)
        write_escaped(out, caption->fitted);
    fputs("</text></g>\n", out);
}

/** The most bytes that a name may have in a box. LABEL_MAX_BYTES if none has to be cut. */
static size_t limit_names(const struct labels *labels, const struct layout *layout)
{
    AUTO_FREE size_t *lengths = mem_alloc(labels->all.count, sizeof(size_t));
    for (size_t i = 0; i < labels->all.count; i++)
        lengths[i] = strlen(labels_text(labels, i));
    for (size_t limit = LABEL_MAX_BYTES;; limit /= 2) {
        size_t bytes = 0, longest = 0;
        VEC_FOREACH (box, &layout->boxes) {
            size_t length = box->label == PROFILE_NONE ? 0 : lengths[box->label];
            bytes += MIN(length, limit);
            longest = MAX(longest, length);
        }
        if (bytes <= MAX_NAME_BYTES || limit <= UNCUT_NAME_BYTES)
            return longest > limit ? limit : LABEL_MAX_BYTES;
    }
}

/**
 * A search must also count the frames that have no box. Each path with some gets a line: its start
 * and share, how many of those frames it has in common with the line before, and the others.
 */
static void write_narrow_frames(FILE *out, const struct flame_graph *graph, const uint32_t *drawn,
                                double total)
{
    AUTO_FREE uint32_t *name_of = mem_alloc(graph->labels->all.count, sizeof(uint32_t));
    AUTO_VEC label_path names = {0};
    const uint32_t *previous = NULL;
    uint32_t previous_count = 0;
    double end = 0;
    fputs("<metadata id=\"narrow-paths\">", out);
    for (size_t i = 0; i < graph->paths->all.count; i++) {
        const struct path *path = &graph->paths->all.items[i];
        const uint32_t *steps = paths_steps(graph->paths, path) + drawn[i];
        uint32_t count = path->length - drawn[i];
        double start = end;
        end += path->weight;
        if (!count)
            continue;
        uint32_t shared = labels_shared_length(steps, previous, MIN(count, previous_count));
        fprintf(out, "%.9f %.4g %u", start / total, path->weight / total, shared);
        for (uint32_t k = shared; k < count; k++) {
            if (!name_of[steps[k]]) {
                VEC_PUSH(&names, steps[k]);
                name_of[steps[k]] = names.count;
            }
            fprintf(out, " %u", name_of[steps[k]] - 1);
        }
        fputc('\n', out);
        previous = steps;
        previous_count = count;
    }
    fputs("</metadata>\n<metadata id=\"narrow-names\">", out);
    VEC_FOREACH (label, &names) {
        markup_write(out, labels_text(graph->labels, *label));
        fputc('\n', out);
    }
    fputs("</metadata>\n", out);
}

static void write_header(FILE *out, const struct painter *painter, int height)
{
    const struct flame_graph *graph = painter->graph;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" data-margin=\"%d\" data-character=\"%g\" data-row=\"%d\" "
            "data-inverted=\"%d\">\n"
            "<style><![CDATA[\n",
            WIDTH, height, WIDTH, height, MARGIN, CHARACTER, ROW, graph->inverted);
    asset_write(out, ASSET_FLAME_CSS);
    fprintf(out,
            "]]></style>\n"
            "<rect id=\"background\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"26\">",
            MARGIN);
    markup_write(out, graph->title);
    fprintf(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"46\">", MARGIN);
    markup_write(out, graph->subtitle);
    if (painter->name_limit < LABEL_MAX_BYTES)
        fprintf(out, "  |  names are cut at %zu bytes", painter->name_limit);
    fprintf(out,
            "</text>\n<text id=\"search\" class=\"control\" x=\"100%%\" dx=\"-%d\" y=\"26\" "
            "role=\"button\"/>\n"
            "<text id=\"matched\" x=\"%d\"/>\n"
            "<text id=\"deeper\" class=\"control\" x=\"%d\" role=\"button\"/>\n",
            MARGIN, MARGIN, MARGIN);
}

static void write_footer(FILE *out)
{
    fprintf(out,
            "<g id=\"footer\" class=\"hidden\"><rect width=\"100%%\" height=\"%d\" fill=\"#fff\"/>"
            "<text id=\"details\" x=\"%d\" y=\"%d\"/></g>\n<script><![CDATA[\n",
            FOOTER, MARGIN, ROW);
    asset_write(out, ASSET_FLAME_SCRIPTS);
    fputs("]]></script>\n</svg>\n", out);
}

void flame_graph_write(FILE *out, const struct flame_graph *graph)
{
    double total = 0;
    VEC_FOREACH (path, &graph->paths->all)
        total += path->weight;
    AUTO_FREE uint32_t *drawn = mem_alloc(graph->paths->all.count, sizeof(uint32_t));
    struct layout layout = {.least = total * (NARROWEST / WIDTH), .drawn = drawn};
    size_t most;
    do {
        most = layout.least > 0 && 4 * layout.least < total ? MAX_BOXES : SIZE_MAX;
        lay_out(graph->paths, most, &layout);
        layout.least *= 4;
    } while (layout.boxes.count > most);

    uint32_t deepest = 0;
    size_t caption_count = graph->labels->all.count + 1;
    AUTO_FREE struct caption *captions = mem_alloc(caption_count, sizeof(*captions));
    struct painter painter = {graph,
                              measure_foreign_unit(graph->labels->profile),
                              total,
                              0.05, /* so that noise stays pale */
                              limit_names(graph->labels, &layout),
                              captions};
    VEC_FOREACH (box, &layout.boxes) {
        deepest = MAX(deepest, box->depth);
        painter.most_growth = MAX(painter.most_growth, fabs(box->growth));
    }
    write_header(out, &painter, HEADER + (int)(deepest + 1) * ROW + FOOTER);
    fputs("<g id=\"frames\">\n", out);
    VEC_FOREACH (box, &layout.boxes) {
        int row = (int)(graph->inverted ? box->depth : deepest - box->depth);
        write_box(out, &painter, box, HEADER + row * ROW);
    }
    for (size_t i = 0; i < caption_count; i++) {
        free(captions[i].name);
        free(captions[i].fitted);
    }
    fputs("</g>\n", out);
    VEC_FREE(&layout.boxes);
    write_narrow_frames(out, graph, drawn, total);
    write_footer(out);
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
    AUTO_FREE char *doubt = basis_warning(basis_of(profile, measure, NULL));
    AUTO_FREE char *subtitle =
        mem_printf("Width is %s%s  |  %s%s%s", measure_name_in(profile, measure),
                   options->reverse ? ", merged from the innermost frame" : "", summary.figures,
                   doubt ? "  |  " : "", doubt ?: "");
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
