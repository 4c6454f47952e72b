/*
 * Which processes have a pipe, socket or file open. The kernel has no table for that, so this reads
 * the links of every process's descriptors, which touches no file system and so cannot hang on one.
 */
#pragma once

#include "proc/process.h"
#include "util/hash.h"

struct open_file {
    pid_t pid;
    int fd;
};

typedef VEC(struct open_file) open_file_list;

/** Start with a zeroed one. It is read when first asked, and again when it has aged. */
struct open_files {
    VEC(struct open_files_entry) entries;
    struct int_map last_by_name;
    struct int_map with_closed_child; /* pids, of which a child may not be looked into */
    bool is_cut;                      /* time ran out */
    int64_t expires_ns;
};

enum open_file_use {
    OPEN_FOR_ANYTHING,
    OPEN_FOR_READING,
    OPEN_FOR_WRITING,
    OPEN_WITH_LOCK,
};

/**
 * Append the descriptors of other programs whose link ends like @link: in "pipe:[4026]", or in the
 * same file name, since the directory differs between mount namespaces. Only those count that
 * were seen to have this @use, which may be some time ago.
 */
void open_files_find(struct open_files *files, const char *link, enum open_file_use use,
                     open_file_list *found);

/** Whether a descriptor of @pid may have copies that open_files_find() does not know of. */
bool open_files_may_miss(const struct open_files *files, pid_t pid);

/** Leaves it usable: the next question reads everything again. */
void open_files_free(struct open_files *files);

/** The `fdinfo` of @file, which the caller frees, or NULL. */
char *open_file_read_info(struct open_file file);

/** Whether @a and @b are the same file now. Asks no file server. */
bool open_file_is_same(struct open_file a, struct open_file b);

/** Whether it is a pipe or a FIFO. Likewise. */
bool open_file_is_pipe(struct open_file file);
