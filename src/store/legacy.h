/* Profiles that we do not read, but that one command turns into something that we do. */
#pragma once

#include "store/lines.h"

/** An error that names the format of @content and that command, or NULL if it is none of them. */
struct error *legacy_refusal(struct slice content);
