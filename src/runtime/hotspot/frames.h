/* The reader of Java frames and of the names of threads. */
#pragma once

#include "runtime/reader.h"

extern const struct frame_reader hotspot_frames;
