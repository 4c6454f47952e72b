/* The scripts, styles and markup in src/report/web, embedded at build time. */
#pragma once

#include <stdio.h>

enum asset {
    ASSET_EXPLORER_HTML,
    ASSET_FLAME_CSS,
    ASSET_FLAME_SCRIPTS,
    ASSET_PAGE_CSS,
    ASSET_PAGE_SCRIPTS,
};

void asset_write(FILE *out, enum asset asset);
