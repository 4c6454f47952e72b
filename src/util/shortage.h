/*
 * Running out of descriptors or memory. It can happen in any call, most of which can only answer
 * "not there", so it is noted once for the whole process, like a signal. From then on nothing that
 * is not found counts as evidence, and the recording ends with what it has.
 */
#pragma once

#include <stdbool.h>

/** If @errnum is EMFILE, ENFILE or ENOMEM, note a shortage and return true. */
bool shortage_note(int errnum);

/** The errno of the first shortage, or 0. */
int shortage_errno(void);
