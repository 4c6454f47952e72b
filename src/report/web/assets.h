/* The scripts, styles and markup in src/report/web, embedded at build time. */
#pragma once

extern const char asset_explorer_html[], asset_flame_css[], asset_page_css[];

/** Those of the SVG and of the HTML report, in the order in which they run. NULL ends each list. */
extern const char *const asset_flame_scripts[], *const asset_page_scripts[];
