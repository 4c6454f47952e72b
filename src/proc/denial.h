/* Tells apart the many causes that the kernel reports as one EPERM. Reads nothing itself. */
#pragma once

#include "proc/proc_text.h"
#include "util/error.h"

/** What was found out about a process, and about ourselves. */
struct denial_facts {
    pid_t pid;
    struct proc_stat stat;
    const char *status, *own_status; /* the texts of the two `status` files */
    uid_t file_owner;                /* of its /proc files: root, if it is not dumpable */
    const char *blocked_call;        /* a system call that fails for us whatever the target */
    bool has_threads;                /* any that has not exited */
    bool may_attach;                 /* the kernel lets us read its memory */
    bool may_look;                   /* it passes the weaker check, which Yama does not restrict */
    bool in_user_namespace;          /* we are not in the initial one */
    int yama_scope;                  /* 0 without Yama */
    const char *security_label;      /* ours, under AppArmor or SELinux, or "" */
};

/** Why a process that we could not read is out of reach, and the fix. */
MUST_USE struct error *denial_explain(const struct denial_facts *facts);
