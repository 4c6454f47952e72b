#include "report/assets.h"

const char asset_flame_css[] = {
#include "src/report/web/flame.css.inc"
};

const char asset_flame_js[] = {
#include "src/report/web/flame.js.inc"
};
