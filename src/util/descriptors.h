/*
 * The budget of descriptors that stay open. Like the limit that it follows, it is the process's.
 *
 * A descriptor that is closed again at once needs no account: some are set aside for those. One
 * that cannot be done without is taken from the budget. A *spare* one uses what is left, and is
 * closed behind its owner's back when something more important needs the room.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/** Raise the limit as far as allowed, and budget what is not in use. Until then all fit. */
void descriptors_start_budget(void);

/** The limit on open files. */
size_t descriptors_limit(void);

/** Make room for one descriptor. False if there is none, which descriptors_were_refused() tells. */
bool descriptors_take(void);
bool descriptors_were_refused(void);

/** Likewise, but only if a sixteenth of the limit is left afterwards, and a refusal is not noted.
 */
bool descriptors_take_if_plenty(void);

/** Undo either. */
void descriptors_give_back(void);

/** Take room for @fd and return it, or else close it and return -1 with EMFILE. Accepts -1. */
int descriptors_adopt(int fd);

/** Close *@fd and give back its room, unless it is negative. Sets it to -1. */
void descriptors_close(int *fd);

/** Why a spare descriptor is kept. The first kind is the first to go. */
enum spare_kind {
    SPARE_FOR_SPEED,    /* it can be opened again */
    SPARE_FOR_ACCURACY, /* it tells something in a rare case */
    SPARE_KINDS,
};

/**
 * Keep *@fd as a spare. Now or at any later call to this module it may be closed and set to -1, so
 * @fd must stay at its address until descriptors_close_spare(). Accepts -1.
 */
void descriptors_keep_spare(int *fd, enum spare_kind kind);

/** Close *@fd unless it is -1, whether it was kept as a spare or not, and set it to -1. */
void descriptors_close_spare(int *fd);

/** Close every spare. */
void descriptors_close_spares(void);
