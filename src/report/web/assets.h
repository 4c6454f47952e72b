/* The scripts, styles and markup in src/report/web, embedded at build time. */
#pragma once

extern const char asset_explorer_html[], asset_flame_css[], asset_flame_js[], asset_graph_js[],
    asset_model_js[], asset_page_css[], asset_page_js[], asset_search_js[], asset_timeline_js[];
