#include "symbolize/demangler.h"

#include "config.h"

#undef ARRAY_SIZE /* libiberty has its own */
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>

#include "util/cleanup.h"
#include "util/memory.h"

#ifndef DMGL_NO_RECURSE_LIMIT
#define DMGL_NO_RECURSE_LIMIT 0 /* before 2019 there was no limit */
#endif

/** Of CPU time. The longest real names take a millisecond. */
#define TIME_LIMIT_US 40000

/** libiberty refuses longer C++ names for the stack that they need. They get one of their own. */
#define MAX_SHORT_NAME_BYTES 1024
#define MAX_STACK_BYTES (256 * MIB)

/** The D demangler allocates, so it cannot be left, and back references make it exponential. */
#define MAX_D_NAME_BYTES 200

/** Decoding takes the square of the length. */
#define MAX_PUNYCODE_BYTES 4096

struct job {
    int (*demangle)(const char *name, int options, demangle_callbackref callback, void *opaque);
    const char *name;
    int options;

    char *text; /* of DEMANGLER_MAX_BYTES */
    size_t length;
    bool succeeded;

    jmp_buf abandon; /* the only way to stop libiberty is to leave it */
    volatile sig_atomic_t is_late;
};

static _Thread_local struct job *volatile running_job;

/** A short name can expand without end. */
static void append(const char *piece, size_t length, void *opaque)
{
    struct job *job = opaque;
    if (job->is_late || length > DEMANGLER_MAX_BYTES - job->length)
        longjmp(job->abandon, 1);
    if (length)
        memcpy(job->text + job->length, piece, length);
    job->length += length;
}

/**
 * A name can also take for ever and print nothing. It is left from here only after a second period
 * of silence, so never inside malloc(): only punycode calls that, briefly and between two outputs.
 */
static void on_timer(int number)
{
    (void)number;
    struct job *job = running_job;
    if (job && job->is_late)
        longjmp(job->abandon, 1);
    if (job)
        job->is_late = true;
}

static void set_timer(suseconds_t period_us)
{
    struct timeval period = {.tv_usec = period_us};
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

static void listen_to_timer(void)
{
    sigaction(SIGPROF,
              &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_NODEFER | SA_RESTART},
              NULL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPROF);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static void *run_job(void *opaque)
{
    struct job *job = opaque;
    if (!setjmp(job->abandon)) {
        running_job = job;
        set_timer(TIME_LIMIT_US);
        job->succeeded = job->demangle(job->name, job->options, append, job);
    }
    running_job = NULL;
    set_timer(0);
    return NULL;
}

/**
 * The parser may recurse at each byte, and the printer 1,024 times. The printer also sets aside 16
 * bytes for each pair of a template and a reference to a parameter, and may count each twice.
 */
static size_t stack_bytes_for(const char *name)
{
    size_t length = 0, templates = 0, references = 0;
    for (; name[length]; length++) {
        char next = name[length + 1];
        templates += name[length] == 'I';
        references += (name[length] == 'R' || name[length] == 'O') && (next == 'T' || next == 'S');
    }
    return 2 * MIB + 512 * length + 64 * (templates + 1) * (references + 1);
}

static void run_on_own_stack(struct job *job)
{
    size_t size = stack_bytes_for(job->name);
    pthread_attr_t attributes;
    if (size > MAX_STACK_BYTES || !mem_has_room(size) || pthread_attr_init(&attributes))
        return;
    /* The thread inherits this mask, so that the tool's signals still reach the tool. */
    sigset_t others, before;
    sigfillset(&others);
    sigdelset(&others, SIGPROF);
    pthread_sigmask(SIG_SETMASK, &others, &before);
    pthread_t thread;
    bool started = !pthread_attr_setstacksize(&attributes, size) &&
                   !pthread_create(&thread, &attributes, run_job, job);
    /* Older kernels give the timer's signal to the first thread, unless that blocks it. */
    sigset_t meanwhile = before;
    sigaddset(&meanwhile, SIGPROF);
    pthread_sigmask(SIG_SETMASK, &meanwhile, NULL);
    if (started)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

static bool has_long_punycode(const char *name, size_t length)
{
    for (const char *at = name; length > MAX_PUNYCODE_BYTES && (at = strchr(at, 'u')); at++) {
        size_t size = at[1] >= '1' && at[1] <= '9' ? strtoul(at + 1, NULL, 10) : 0;
        /* One that overflows may come out as any length in libiberty. */
        if (size > MAX_PUNYCODE_BYTES && (size < length || size == SIZE_MAX))
            return true;
    }
    return false;
}

char *demangler_run(enum mangling mangling, const char *name, unsigned *timeouts)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t length = strlen(name);
    if (mangling == MANGLING_D)
        return length <= MAX_D_NAME_BYTES ? cplus_demangle(name, DMGL_DLANG) : NULL;
    if (length > DEMANGLER_MAX_BYTES ||
        (mangling == MANGLING_RUST && has_long_punycode(name, length)))
        return NULL;
    pthread_once(&once, listen_to_timer);

    char text[DEMANGLER_MAX_BYTES];
    struct job job = {.demangle = rust_demangle_callback, .name = name, .text = text};
    if (mangling != MANGLING_RUST) {
        job.demangle = cplus_demangle_v3_callback;
        job.options = DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT |
                      (mangling == MANGLING_CXX ? DMGL_PARAMS : 0);
    }
    if (mangling != MANGLING_RUST && length > MAX_SHORT_NAME_BYTES)
        run_on_own_stack(&job);
    else
        run_job(&job);
    *timeouts += job.is_late && !job.succeeded;
    return job.succeeded && job.length ? mem_strndup(text, job.length) : NULL;
}
