/* JSON values for what a profile holds: unknown is null, and every string is valid UTF-8. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"

#define JSON_SCHEMA_VERSION 1
#define JSON_DUMP_FLAGS (JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

/** @text with invalid bytes replaced, or null for NULL. */
json_t *json_text(const char *text);

/** The sentence for @finding, or null for NULL. */
json_t *json_finding(const struct finding *finding);

/** @value, or null for PROFILE_UNKNOWN. */
json_t *json_known(int64_t value);

/** "2026-03-01T04:12:09Z" for @ns since the epoch, or null for PROFILE_UNKNOWN. */
json_t *json_time(int64_t ns);

/** An integer if @amount is whole, a real otherwise. */
json_t *json_amount(double amount);

/** Write @value on one line and release it. The text is ASCII, so it is safe on a terminal. */
void json_write(FILE *out, json_t *value);

/** Likewise, indented and followed by a newline: a whole document. */
void json_write_document(FILE *out, json_t *value);
