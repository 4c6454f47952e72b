/*
 * The plain fields of a profile's records, as tables that drive saving, loading and merging. A new
 * field needs only a new row. Numbers are part of the saved format: never change or reuse one.
 */
#pragma once

#include "profile/profile.h"

enum field_type {
    FIELD_NUMBER,   /* int64_t, or PROFILE_UNKNOWN */
    FIELD_TEXT,     /* an interned string, or NULL */
    FIELD_FINDING,  /* an interned finding, or NULL */
    FIELD_STATE,    /* enum thread_state */
    FIELD_ENDING,   /* enum profile_ending */
    FIELD_LANGUAGE, /* enum language, in a uint8_t */
    FIELD_INDEX,    /* uint32_t, or PROFILE_NONE */
    FIELD_ADDRESS,  /* uint64_t */
    FIELD_FLAG,     /* bool */
    FIELD_REAL,     /* double */
};

/** What becomes of a field when the same thing was recorded again later. */
enum field_merge {
    MERGE_BY_HAND,
    MERGE_FIRST,
    MERGE_LAST,
    MERGE_SUM,
    MERGE_MAX,
};

/** A row of zeros ends a table. */
struct field {
    unsigned number;
    enum field_type type;
    size_t offset;
    enum field_merge merge;
};

extern const struct field profile_fields[], process_fields[], thread_fields[], module_fields[],
    frame_fields[], location_fields[], stack_fields[], deadlock_fields[], sample_fields[],
    gap_fields[], wait_fields[], goroutine_fields[];

/** The member of @record, of C type @type, that @field describes. */
#define FIELD_OF(type, record, field) (*(__typeof__(type) *)((char *)(record) + (field)->offset))
