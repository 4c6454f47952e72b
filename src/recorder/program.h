/* All that the recorder knows of a process only until it calls exec. */
#pragma once

#include "proc/program_mark.h"
#include "recorder/planner.h"
#include "recorder/recording.h"

/** The process that runs it. The pointers are borrowed. */
struct program_host {
    struct recording *recording;
    struct process *process;
    struct sample_process *sampled;
    const struct int_map *threads_by_ns_tid; /* as for allocation_context */
    bool has_just_called_exec;               /* during the recording */
    bool has_just_begun;                     /* likewise, by exec or by fork */
};

struct program;

/** Likewise of a thread. Zero it when the program changes. */
struct program_thread {
    struct thread_planner planner;
    uint64_t thread_pointer;
};

/**
 * Open the program that the sampler calls @serial. If the process no longer runs @id, or with NULL
 * any program, its address space stays empty: no names beat wrong ones.
 */
struct program *program_open(const struct program_host *host, uint32_t serial,
                             const struct program_id *id);

/** Warn of the runtimes whose frames cannot be read. It may be @alive, or have just ended. */
void program_note_troubles(const struct program *program, bool alive);

/** Add the last allocations. */
void program_finish(struct program *program, enum program_ending ending);
void program_free(struct program *program);

/** Whether @facts, which may be the sampler's first, are of another program. */
bool program_is_replaced(struct program *program, const struct process_event *facts, bool is_first);

/** Whether the process runs it at this moment. */
bool program_is_running(struct program *program);

/** What the source of its allocation sites says of its work; zeroed without one. */
struct site_status program_site_status(const struct program *program);

/** Bring the process's RSS and heap size up to date, given the sampler's last @facts. */
void program_measure_memory(struct program *program, const struct process_event *facts);

/** The name of a runtime in it whose locks show no holder, or NULL. */
const char *program_hidden_locks(const struct program *program);

struct address_space *program_space(const struct program *program);
struct readers *program_readers(const struct program *program);

/** Take in @update about @sampled, and return the stack of its snapshot for the caller, or NULL. */
struct sample_stack *program_enter(struct program *program, struct program_thread *thread,
                                   struct sample_thread *sampled, enum thread_origin origin,
                                   const struct thread_event *update);

/** What a runtime calls @sampled, which the caller frees, or NULL. */
char *program_thread_name(struct program *program, const struct program_thread *thread,
                          const struct sample_thread *sampled);

/** Have thread @tid sampled, although --thread does not match the kernel's name for it. */
void program_choose_thread(struct program *program, struct program_thread *thread, pid_t tid);

/** @sampled has exited. */
void program_remove_thread(struct program *program, struct sample_thread *sampled);

/** Call after each batch of events. */
void program_step(struct program *program, int64_t now_ns);
