#pragma once

#include "runtime/reader.h"

extern const struct frame_reader dotnet_frames;
