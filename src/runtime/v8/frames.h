#pragma once

#include "runtime/reader.h"

extern const struct frame_reader v8_frame_reader;
