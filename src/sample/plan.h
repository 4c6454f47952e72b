/*
 * The capture plan: what the sampler copies of a thread. It is the only way in which knowledge of a
 * program reaches the sampler, and it is data, so that following it takes a bounded time.
 *
 * Besides the stack it can ask for a pointer chase. Say that a runtime keeps a pointer to its
 * record of a thread 16 bytes below the thread pointer, and the bounds of the stack in that record:
 *
 *     plan_read_id slot = plan_add_read(plan, (struct plan_read){.offset = -16, .words = 1});
 *     plan_read_id record = plan_add_read(plan, (struct plan_read){.from = slot, .words = 2});
 *     plan_add_stack(plan, (struct plan_stack){record, .start_word = 0, .end_word = 1});
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLAN_MAX_READS 24
#define PLAN_MAX_READ_WORDS 32
#define PLAN_MAX_CHECKS 2
#define PLAN_MAX_STACKS 8
#define PLAN_MAX_PIECES 14

/** Counts from 1. */
typedef uint8_t plan_read_id;
#define PLAN_THIS_READ UINT8_MAX

/** Holds if @word of what was read is the address at which the read @address_of was made. */
struct plan_check {
    uint8_t word;
    plan_read_id address_of; /* an earlier read or PLAN_THIS_READ; 0 for no check */
};

/**
 * One step of a chase. It fails if its pointer is null, its memory unreadable, a check does not
 * hold or a read that it rests on has failed. It is made only if it has a tag or something needs
 * it.
 */
struct plan_read {
    plan_read_id from; /* the earlier read that holds the pointer; 0 for `address` */
    uint8_t from_word;
    int32_t offset; /* in bytes from that pointer */
    uint8_t words;
    struct plan_check checks[PLAN_MAX_CHECKS];
    bool holds_thread_pointer; /* one more check: the thread pointer points into these words */
    uint32_t tag;              /* if not 0, the words come back as an extra of the snapshot */
    uint64_t address;          /* the pointer without `from`; 0 for the base of the plan */
};

/** A stack whose bounds are in a record. The first of a plan that holds an address counts. */
struct plan_stack {
    plan_read_id record;
    uint8_t start_word, end_word;
    uint16_t slack_bytes; /* to copy beyond the end */
    bool is_left;         /* the thread has switched away from it, so it is the second range */
    uint8_t sp_word;      /* where it was left */
};

#define LIST_MAX_NODES 8192
#define LIST_MAX_OBJECTS 512
#define LIST_POINTER_TAGS UINT64_C(7)

/** The words that are kept of a node. The others are the runtime's to choose. */
enum list_word {
    LIST_LINK,   /* to the next node, or 0 */
    LIST_OBJECT, /* a pointer, perhaps with tags */
    LIST_KEPT_WORDS = 4,
};

struct plan_window {
    uint8_t first_word, words;
};

/**
 * A linked list, such as an interpreter's frames. It comes back as three extras (snapshot.h): its
 * nodes, a window of each object that those point to, and one of two parts of each such object.
 */
struct plan_list {
    plan_read_id from; /* holds the pointer to the first node; 0 for no list */
    uint8_t from_word;
    uint8_t kept_words[LIST_KEPT_WORDS];
    struct plan_window object, part;
    uint8_t part_words[2]; /* of an object, and within its window */
    uint64_t object_type;  /* only one whose window begins with this has parts */
};

/** A part of the thread's stack that lies elsewhere, and is copied as far as it is mapped. */
struct plan_piece {
    uint64_t start, size;
};

/** A zeroed one copies the stack that the thread is on. */
struct capture_plan {
    uint32_t serial;            /* comes back with each event about a thread that has this plan */
    uint32_t stack_limit;       /* in bytes; 0 leaves it to the sampler */
    bool follows_frame_pointer; /* to a second stack, where the registers are known */
    bool wants_registers;       /* once: stop a blocked thread for them, if that is harmless */
    bool wants_stops;           /* what a clock copies of the running thread is not enough */
    bool runs_signal_handlers;  /* all the time, so a sandbox must allow what one needs */
    bool is_chosen;             /* by --thread, for a name that the kernel does not have */
    uint8_t reader_count;       /* with one more, a resting thread is worth walking again */
    uint8_t bytes_below_sp;     /* that its code uses, if that is more than the red zone */

    /*
     * The base of the chase is the thread pointer, unless this names a register. A snapshot that
     * lacks that uses the address at which the stand-in was last read for its thread.
     */
    uint8_t base_register;
    plan_read_id base_stand_in;

    uint8_t read_count, stack_count, piece_count;
    struct plan_read reads[PLAN_MAX_READS];
    struct plan_stack stacks[PLAN_MAX_STACKS];
    struct plan_piece pieces[PLAN_MAX_PIECES];
    struct plan_list list;
};

/** The limits above are for programmers: going beyond one aborts. */
plan_read_id plan_add_read(struct capture_plan *plan, struct plan_read read);
void plan_add_stack(struct capture_plan *plan, struct plan_stack stack);
void plan_set_list(struct capture_plan *plan, struct plan_list list);

/** Whether a snapshot that was taken under @old may lack memory that @plan asks for. */
bool plan_copies_more(const struct capture_plan *plan, const struct capture_plan *old);
