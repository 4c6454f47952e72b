/*
 * A finding in a file. Its sentence is saved for every reader, and beside it an annotation with
 * the kind and the facts: the message Annotation in docs/recording.proto.
 */
#pragma once

#include "profile/finding.h"
#include "store/protobuf.h"

/** A longer chain is read as its sentence alone. */
#define ANNOTATION_MAX_LINKS 70000

/** Append the annotation of @finding as @field. That of a bare sentence is empty. */
void annotation_put(pb_buffer *out, unsigned field, const struct finding *finding);

/**
 * The finding that @content describes, in @pool. NULL if it is empty, damaged, too long or of a
 * kind that we do not know. That is no error, since the sentence still serves.
 */
const struct finding *annotation_take(struct finding_pool *pool, struct pb_reader content);

/** What can be told from a @sentence alone, which is all that the first release saved. */
const struct finding *annotation_infer(struct finding_pool *pool, struct pb_reader sentence);
