/* Downloads of debug files, by running debuginfod-find beside the recording. */
#pragma once

#include "elf/file.h"

/** A zeroed one is not running. */
struct download {
    pid_t pid;
    int output_fd;
    char *build_id;
};

/** Start fetching the debug file of @build_id from the servers in DEBUGINFOD_URLS. */
struct error *download_start(struct download *download, const char *build_id);

/** Whether download_finish() would return at once. */
bool download_is_ready(const struct download *download);

/**
 * Wait for the download. Returns the file if there was one and it is of that build, and stores its
 * path, which the caller frees.
 */
struct elf_file *download_finish(struct download *download, char **path_ret);

/** End the download, if it is running. */
void download_cancel(struct download *download);
