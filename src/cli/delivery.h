/*
 * Reports on their way into pipes, whose readers may come late, read slowly or never read. Each is
 * complete in memory first, so that no reader holds up another output, a recording or a signal.
 * One that cannot be delivered is saved in $TMPDIR, and the error says where.
 *
 * These functions print their errors, and return the exit status.
 */
#pragma once

#include <stdio.h>

#include "store/formats.h"

struct delivery;

/** Start zeroed. */
struct deliveries {
    VEC(struct delivery) waiting; /* the oldest first */
    bool is_quiet;
};

/** A stream to write a report to, for deliveries_add(), or NULL if there is no room for one. */
FILE *delivery_new_spool(void);

/**
 * Take over the flushed @spool, which holds @format, for the pipe @name: the one that is open as
 * @fd or, if that is -1, the one at that path.
 */
void deliveries_add(struct deliveries *deliveries, FILE *spool, const struct report_format *format,
                    const char *name, int fd);

/** Write what the readers take without waiting, and save the reports that pile up. */
int deliveries_advance(struct deliveries *deliveries);

/** Whether a reader is there, for whom deliveries_advance() should be called again soon. */
bool deliveries_are_flowing(const struct deliveries *deliveries);

/** Wait until all are delivered. After a signal, readers get only a few more seconds. */
int deliveries_finish(struct deliveries *deliveries);

void deliveries_free(struct deliveries *deliveries);
