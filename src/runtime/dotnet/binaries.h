/* Recognising .NET's own binaries by what is in them. */
#pragma once

#include "elf/image.h"

bool dotnet_is_runtime(struct image *image);

/** Whether @image is the runtime, its compiler or collector, or a part of its launcher. */
bool dotnet_is_machinery(struct image *image, const char *function);

/** The major version of the runtime @image, or 0 if it does not say. */
unsigned dotnet_version(struct image *image);
