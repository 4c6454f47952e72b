/* Encodes a moving pattern with x264, most of whose time is in assembly without CFI. */
#include <stdint.h>
#include <x264.h>

#include "target.h"

#define WIDTH 320
#define HEIGHT 192

int main(void)
{
    x264_param_t settings;
    x264_picture_t picture, encoded;
    x264_param_default_preset(&settings, "medium", "zerolatency");
    settings.i_width = WIDTH;
    settings.i_height = HEIGHT;
    settings.i_threads = 1;
    settings.i_log_level = X264_LOG_NONE;
    x264_t *encoder = x264_encoder_open(&settings);
    REQUIRE(encoder && x264_picture_alloc(&picture, X264_CSP_I420, WIDTH, HEIGHT) == 0);
    for (unsigned frame = 0;; frame++) {
        for (unsigned i = 0; i < WIDTH * HEIGHT * 3 / 2; i++)
            picture.img.plane[0][i] = (i % WIDTH + frame) * (i / WIDTH + frame % 7) >> 4;
        picture.i_pts = frame;
        x264_nal_t *units;
        int count;
        REQUIRE(x264_encoder_encode(encoder, &units, &count, &picture, &encoded) >= 0);
        if (frame == 2)
            say_ready();
    }
}
