#include "report/web/assets.h"

const char asset_explorer_html[] = {
#include "src/report/web/explorer.html.inc"
};

const char asset_flame_css[] = {
#include "src/report/web/flame.css.inc"
};

const char asset_flame_js[] = {
#include "src/report/web/flame.js.inc"
};

const char asset_graph_js[] = {
#include "src/report/web/graph.js.inc"
};

const char asset_model_js[] = {
#include "src/report/web/model.js.inc"
};

const char asset_page_css[] = {
#include "src/report/web/page.css.inc"
};

const char asset_page_js[] = {
#include "src/report/web/page.js.inc"
};

const char asset_search_js[] = {
#include "src/report/web/search.js.inc"
};

const char asset_timeline_js[] = {
#include "src/report/web/timeline.js.inc"
};
