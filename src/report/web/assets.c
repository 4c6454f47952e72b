#include "report/web/assets.h"

#include "util/gzip.h"

static const uint8_t explorer_html[] = {
#include "src/report/web/explorer.html.inc"
};

static const uint8_t flame_css[] = {
#include "src/report/web/flame.css.inc"
};

static const uint8_t flame_scripts[] = {
#include "src/report/web/flame.js.inc"
};

static const uint8_t page_css[] = {
#include "src/report/web/page.css.inc"
};

static const uint8_t page_scripts[] = {
#include "src/report/web/page.js.inc"
};

static const struct {
    const uint8_t *bytes;
    size_t size;
} assets[] = {
    [ASSET_EXPLORER_HTML] = {explorer_html, sizeof(explorer_html)},
    [ASSET_FLAME_CSS] = {flame_css, sizeof(flame_css)},
    [ASSET_FLAME_SCRIPTS] = {flame_scripts, sizeof(flame_scripts)},
    [ASSET_PAGE_CSS] = {page_css, sizeof(page_css)},
    [ASSET_PAGE_SCRIPTS] = {page_scripts, sizeof(page_scripts)},
};

void asset_write(FILE *out, enum asset asset)
{
    AUTO_VEC byte_list text = {0};
    AUTO_ERROR struct error *error =
        gzip_inflate(assets[asset].bytes, assets[asset].size, SIZE_MAX, &text);
    if (error) /* the data is our own, so nothing else can fail */
        mem_give_up();
    fwrite(text.items, 1, text.count, out);
}
