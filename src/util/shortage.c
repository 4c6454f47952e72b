#include "util/shortage.h"

#include <errno.h>

static int first_errnum;

bool shortage_note(int errnum)
{
    if (errnum != EMFILE && errnum != ENFILE && errnum != ENOMEM)
        return false;
    if (!first_errnum)
        first_errnum = errnum;
    return true;
}

int shortage_errno(void)
{
    return first_errnum;
}
