#include "report/web/assets.h"

#include <stddef.h>

const char asset_explorer_html[] = {
#include "src/report/web/explorer.html.inc"
};

const char asset_flame_css[] = {
#include "src/report/web/flame.css.inc"
};

const char asset_page_css[] = {
#include "src/report/web/page.css.inc"
};

static const char axis_js[] = {
#include "src/report/web/axis.js.inc"
};

static const char call_tree_js[] = {
#include "src/report/web/call_tree.js.inc"
};

static const char charts_js[] = {
#include "src/report/web/charts.js.inc"
};

static const char flame_js[] = {
#include "src/report/web/flame.js.inc"
};

static const char flame_search_js[] = {
#include "src/report/web/flame_search.js.inc"
};

static const char flame_text_js[] = {
#include "src/report/web/flame_text.js.inc"
};

static const char function_table_js[] = {
#include "src/report/web/function_table.js.inc"
};

static const char graph_js[] = {
#include "src/report/web/graph.js.inc"
};

static const char model_js[] = {
#include "src/report/web/model.js.inc"
};

static const char page_js[] = {
#include "src/report/web/page.js.inc"
};

static const char rows_js[] = {
#include "src/report/web/rows.js.inc"
};

static const char search_js[] = {
#include "src/report/web/search.js.inc"
};

static const char series_js[] = {
#include "src/report/web/series.js.inc"
};

static const char span_js[] = {
#include "src/report/web/span.js.inc"
};

static const char text_js[] = {
#include "src/report/web/text.js.inc"
};

static const char thread_table_js[] = {
#include "src/report/web/thread_table.js.inc"
};

static const char timeline_js[] = {
#include "src/report/web/timeline.js.inc"
};

static const char view_js[] = {
#include "src/report/web/view.js.inc"
};

const char *const asset_flame_scripts[] = {search_js,     rows_js,  flame_search_js,
                                           flame_text_js, flame_js, NULL};

const char *const asset_page_scripts[] = {search_js,       rows_js,           text_js,  model_js,
                                          call_tree_js,    view_js,           graph_js, series_js,
                                          charts_js,       axis_js,           span_js,  timeline_js,
                                          thread_table_js, function_table_js, page_js,  NULL};
