/* The scripts, styles and markup in src/report/web, embedded at build time. */
#pragma once

extern const char asset_flame_css[], asset_flame_js[];
