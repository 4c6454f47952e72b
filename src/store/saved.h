/* Our own records of a profile, which docs/recording.proto describes. */
#pragma once

#include "profile/profile.h"
#include "store/protobuf.h"

/** Raised only when older readers would misread a file. Added fields do not raise it. */
#define SAVED_VERSION 1

/** Append the content of the field PPROF_RECORDING. */
void saved_encode(pb_buffer *out, const struct profile *profile);

/** Fill the empty @profile from that content. An error is left in the reader's input. */
void saved_decode(struct pb_reader reader, struct profile *profile);
