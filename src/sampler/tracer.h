/*
 * The only code that calls ptrace() and wait*(). A thread is seized for one sample and let go
 * again, and nothing about it outlasts the tracing thread.
 */
#pragma once

#include <setjmp.h>
#include <signal.h>
#include <sys/types.h>
#include <time.h>

#include "arch/thread.h"
#include "proc/proc_text.h"
#include "util/error.h"

/** Belongs to the thread that opened it. */
struct tracer {
    timer_t timer;
    sigjmp_buf give_up;
    volatile sig_atomic_t seizing;
};

enum tracer_event_kind {
    TRACER_STOPPED, /* answer with tracer_release() */
    TRACER_EXITED,  /* a tracee or a child: answer with tracer_reap() */
};

struct tracer_event {
    enum tracer_event_kind kind;
    pid_t tid;
    int signal;              /* that the thread was about to receive, or 0 */
    bool is_from_descriptor; /* that signal is one that O_ASYNC raised, as for a trigger */
    bool job_control;        /* its process is stopped, and will stay so */
    bool interrupted;        /* the stop broke off a system call, which will restart */
    struct stopped_state state;
};

struct error *tracer_open(struct tracer *tracer);
void tracer_close(struct tracer *tracer);

/**
 * Trace @tid, which runs on: it stops for the next signal that it takes. Returns 0 or an errno.
 * With @others_pending it gives up after a few milliseconds, so that they are not kept waiting;
 * that gives ETIMEDOUT, and the thread may or may not be traced.
 */
int tracer_seize(struct tracer *tracer, pid_t tid, bool others_pending);

/** Make the seized @tid stop, wherever it is. */
bool tracer_interrupt(pid_t tid);

/** Fetch an event without waiting. It comes again until it is answered. */
bool tracer_poll(struct tracer_event *event_ret);

/**
 * Fill in the rest of @event. Every stop needs this and then repair.h before its release. False if
 * the thread was killed meanwhile, or runs 32-bit code.
 */
bool tracer_read_registers(struct tracer_event *event);
void tracer_release(const struct tracer_event *event);

/* Of a thread that is stopped. */
struct tracee tracer_tracee(pid_t tid);
bool tracer_read_status(pid_t tid, struct proc_status *status_ret);
bool tracer_read_memory(pid_t tid, uint64_t address, void *buffer, size_t size);

/** The signals that it blocks once its call is over, which may have a mask of its own. */
bool tracer_read_mask(pid_t tid, uint64_t *mask_ret);

/** Takes effect at once, in place of the call's mask. */
void tracer_set_mask(pid_t tid, uint64_t mask);

static inline bool tracer_is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/** Collect @tid, which has exited, and return its status as a shell would give it. */
int tracer_reap(pid_t tid);

/** Wait for the child @pid to exit, and return its status likewise. */
int tracer_wait_child(pid_t pid);

/** Whether we may call ptrace() at all: a seccomp filter can forbid it. Touches no process. */
bool tracer_is_allowed(void);
