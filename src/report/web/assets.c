#include "report/web/assets.h"

#define ZLIB_CONST
#include <zlib.h>

#include "util/memory.h"

#define GZIP_WINDOW (16 + MAX_WBITS)

static const Bytef explorer_html[] = {
#include "src/report/web/explorer.html.inc"
};

static const Bytef flame_css[] = {
#include "src/report/web/flame.css.inc"
};

static const Bytef flame_scripts[] = {
#include "src/report/web/flame.js.inc"
};

static const Bytef page_css[] = {
#include "src/report/web/page.css.inc"
};

static const Bytef page_scripts[] = {
#include "src/report/web/page.js.inc"
};

static const struct {
    const Bytef *bytes;
    uInt size;
} assets[] = {
    [ASSET_EXPLORER_HTML] = {explorer_html, sizeof(explorer_html)},
    [ASSET_FLAME_CSS] = {flame_css, sizeof(flame_css)},
    [ASSET_FLAME_SCRIPTS] = {flame_scripts, sizeof(flame_scripts)},
    [ASSET_PAGE_CSS] = {page_css, sizeof(page_css)},
    [ASSET_PAGE_SCRIPTS] = {page_scripts, sizeof(page_scripts)},
};

void asset_write(FILE *out, enum asset asset)
{
    z_stream stream = {.next_in = assets[asset].bytes, .avail_in = assets[asset].size};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK) {
        Bytef chunk[4096];
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        result = inflate(&stream, Z_NO_FLUSH);
        fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
    }
    inflateEnd(&stream);
    if (result != Z_STREAM_END) /* the data is our own, so nothing else can fail */
        mem_give_up();
}
