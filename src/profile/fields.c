#include "profile/fields.h"

#include <stddef.h>

const struct field profile_fields[] = {
    {1, FIELD_NUMBER, offsetof(struct profile, start_time_ns), MERGE_FIRST},
    {2, FIELD_NUMBER, offsetof(struct profile, duration_ns), MERGE_BY_HAND},
    {3, FIELD_NUMBER, offsetof(struct profile, frequency_hz), MERGE_MAX},
    {4, FIELD_ENDING, offsetof(struct profile, ended_by), MERGE_BY_HAND},
    {5, FIELD_NUMBER, offsetof(struct profile, quality.missed_ticks), MERGE_SUM},
    {6, FIELD_NUMBER, offsetof(struct profile, quality.stops), MERGE_SUM},
    {7, FIELD_NUMBER, offsetof(struct profile, quality.pause_p50_ns), MERGE_BY_HAND},
    {8, FIELD_NUMBER, offsetof(struct profile, quality.pause_p99_ns), MERGE_BY_HAND},
    {9, FIELD_NUMBER, offsetof(struct profile, quality.pause_max_ns), MERGE_MAX},
    {10, FIELD_NUMBER, offsetof(struct profile, quality.pause_total_ns), MERGE_SUM},
    {11, FIELD_NUMBER, offsetof(struct profile, quality.disturbed_calls), MERGE_SUM},
    {12, FIELD_TEXT, offsetof(struct profile, mode), MERGE_FIRST},
    {13, FIELD_NUMBER, offsetof(struct profile, history.resolution_ns), MERGE_MAX},
    {14, FIELD_NUMBER, offsetof(struct profile, blocked_floor_ns), MERGE_MAX},
    {15, FIELD_TEXT, offsetof(struct profile, trigger.condition), MERGE_BY_HAND},
    {16, FIELD_NUMBER, offsetof(struct profile, trigger.time_ns), MERGE_BY_HAND},
    {17, FIELD_NUMBER, offsetof(struct profile, trigger.pid), MERGE_BY_HAND},
    {18, FIELD_NUMBER, offsetof(struct profile, trigger.tid), MERGE_BY_HAND},
    {19, FIELD_NUMBER, offsetof(struct profile, trigger.amount), MERGE_BY_HAND},
    {20, FIELD_NUMBER, offsetof(struct profile, has_waits), MERGE_MAX},
    {0},
};

const struct field process_fields[] = {
    {1, FIELD_TEXT, offsetof(struct profile_process, host), MERGE_FIRST},
    {2, FIELD_TEXT, offsetof(struct profile_process, name), MERGE_LAST},
    {3, FIELD_NUMBER, offsetof(struct profile_process, pid), MERGE_FIRST},
    {4, FIELD_NUMBER, offsetof(struct profile_process, ns_pid), MERGE_FIRST},
    {5, FIELD_NUMBER, offsetof(struct profile_process, start_ticks), MERGE_FIRST},
    {6, FIELD_NUMBER, offsetof(struct profile_process, generation), MERGE_SUM},
    {7, FIELD_NUMBER, offsetof(struct profile_process, observed_ns), MERGE_SUM},
    {8, FIELD_NUMBER, offsetof(struct profile_process, cpu_ns), MERGE_SUM},
    {9, FIELD_NUMBER, offsetof(struct profile_process, unseen_children_cpu_ns), MERGE_SUM},
    {10, FIELD_NUMBER, offsetof(struct profile_process, rss_start_bytes), MERGE_FIRST},
    {11, FIELD_NUMBER, offsetof(struct profile_process, rss_end_bytes), MERGE_LAST},
    {12, FIELD_NUMBER, offsetof(struct profile_process, throttled_ns), MERGE_SUM},
    {13, FIELD_TEXT, offsetof(struct profile_process, alloc_source), MERGE_FIRST},
    {14, FIELD_FINDING, offsetof(struct profile_process, alloc_unavailable), MERGE_LAST},
    {15, FIELD_NUMBER, offsetof(struct profile_process, alloc_site_samples), MERGE_SUM},
    {16, FIELD_FINDING, offsetof(struct profile_process, locks_checked), MERGE_LAST},
    {17, FIELD_FINDING, offsetof(struct profile_process, locks_unchecked), MERGE_LAST},
    {18, FIELD_TEXT, offsetof(struct profile_process, managed_heap), MERGE_LAST},
    {19, FIELD_NUMBER, offsetof(struct profile_process, heap_start_bytes), MERGE_FIRST},
    {20, FIELD_NUMBER, offsetof(struct profile_process, heap_end_bytes), MERGE_LAST},
    {21, FIELD_TEXT, offsetof(struct profile_process, site_source), MERGE_FIRST},
    {22, FIELD_NUMBER, offsetof(struct profile_process, live_samples), MERGE_SUM},
    {23, FIELD_NUMBER, offsetof(struct profile_process, probed_calls), MERGE_SUM},
    {24, FIELD_NUMBER, offsetof(struct profile_process, probe_cost_ns), MERGE_SUM},
    {25, FIELD_FINDING, offsetof(struct profile_process, sites_unavailable), MERGE_LAST},
    {26, FIELD_NUMBER, offsetof(struct profile_process, first_seen_ns), MERGE_FIRST},
    {27, FIELD_NUMBER, offsetof(struct profile_process, last_seen_ns), MERGE_MAX},
    {28, FIELD_NUMBER, offsetof(struct profile_process, is_chosen), MERGE_MAX},
    {29, FIELD_NUMBER, offsetof(struct profile_process, has_exited), MERGE_MAX},
    {30, FIELD_NUMBER, offsetof(struct profile_process, rss_peak_bytes), MERGE_MAX},
    {31, FIELD_NUMBER, offsetof(struct profile_process, exit_lag_ns), MERGE_LAST},
    {32, FIELD_TEXT, offsetof(struct profile_process, command_line), MERGE_LAST},
    {33, FIELD_NUMBER, offsetof(struct profile_process, is_foreign), MERGE_MAX},
    {0},
};

const struct field thread_fields[] = {
    {1, FIELD_INDEX, offsetof(struct profile_thread, process), MERGE_BY_HAND},
    {2, FIELD_NUMBER, offsetof(struct profile_thread, tid), MERGE_FIRST},
    {3, FIELD_NUMBER, offsetof(struct profile_thread, ns_tid), MERGE_FIRST},
    {4, FIELD_TEXT, offsetof(struct profile_thread, name), MERGE_LAST},
    {5, FIELD_STATE, offsetof(struct profile_thread, state), MERGE_LAST},
    {6, FIELD_NUMBER, offsetof(struct profile_thread, cpu_ns), MERGE_SUM},
    {7, FIELD_NUMBER, offsetof(struct profile_thread, unplaced_cpu_ns), MERGE_SUM},
    {8, FIELD_NUMBER, offsetof(struct profile_thread, run_delay_ns), MERGE_SUM},
    {9, FIELD_NUMBER, offsetof(struct profile_thread, minor_faults), MERGE_SUM},
    {10, FIELD_INDEX, offsetof(struct profile_thread, last_stack), MERGE_BY_HAND},
    {11, FIELD_TEXT, offsetof(struct profile_thread, wait.call), MERGE_LAST},
    {12, FIELD_FINDING, offsetof(struct profile_thread, wait.object), MERGE_LAST},
    {13, FIELD_NUMBER, offsetof(struct profile_thread, wait.owner_tid), MERGE_LAST},
    {14, FIELD_TEXT, offsetof(struct profile_thread, wait.kernel_function), MERGE_LAST},
    {15, FIELD_NUMBER, offsetof(struct profile_thread, alloc.bytes), MERGE_SUM},
    {16, FIELD_NUMBER, offsetof(struct profile_thread, alloc.freed_bytes), MERGE_SUM},
    {17, FIELD_NUMBER, offsetof(struct profile_thread, alloc.count), MERGE_SUM},
    {18, FIELD_NUMBER, offsetof(struct profile_thread, alloc.total_bytes), MERGE_MAX},
    {19, FIELD_NUMBER, offsetof(struct profile_thread, alloc.soh_bytes), MERGE_MAX},
    {20, FIELD_NUMBER, offsetof(struct profile_thread, alloc.uoh_bytes), MERGE_MAX},
    {21, FIELD_NUMBER, offsetof(struct profile_thread, timeline.bucket_ns), MERGE_BY_HAND},
    {22, FIELD_NUMBER, offsetof(struct profile_thread, system_ns), MERGE_BY_HAND},
    {23, FIELD_NUMBER, offsetof(struct profile_thread, major_faults), MERGE_SUM},
    {24, FIELD_TEXT, offsetof(struct profile_thread, runtime_name), MERGE_LAST},
    {25, FIELD_NUMBER, offsetof(struct profile_thread, holds_gil), MERGE_LAST},
    {26, FIELD_NUMBER, offsetof(struct profile_thread, blocked_ns), MERGE_MAX},
    {27, FIELD_NUMBER, offsetof(struct profile_thread, wait.cause), MERGE_LAST},
    {28, FIELD_NUMBER, offsetof(struct profile_thread, wait.waited_ns), MERGE_LAST},
    {29, FIELD_FINDING, offsetof(struct profile_thread, wait.polled), MERGE_LAST},
    {0},
};

const struct field module_fields[] = {
    {1, FIELD_TEXT, offsetof(struct profile_module, path), MERGE_BY_HAND},
    {2, FIELD_TEXT, offsetof(struct profile_module, build_id), MERGE_BY_HAND},
    {3, FIELD_TEXT, offsetof(struct profile_module, found_in), MERGE_BY_HAND},
    {4, FIELD_TEXT, offsetof(struct profile_module, alias), MERGE_BY_HAND},
    {0},
};

const struct field frame_fields[] = {
    {1, FIELD_TEXT, offsetof(struct profile_frame, function), MERGE_BY_HAND},
    {2, FIELD_TEXT, offsetof(struct profile_frame, file), MERGE_BY_HAND},
    {3, FIELD_NUMBER, offsetof(struct profile_frame, line), MERGE_BY_HAND},
    {4, FIELD_FLAG, offsetof(struct profile_frame, inlined), MERGE_BY_HAND},
    {0},
};

const struct field location_fields[] = {
    {1, FIELD_INDEX, offsetof(struct profile_location, module), MERGE_BY_HAND},
    {2, FIELD_FLAG, offsetof(struct profile_location, has_address), MERGE_BY_HAND},
    {3, FIELD_FLAG, offsetof(struct profile_location, is_return_address), MERGE_BY_HAND},
    {4, FIELD_ADDRESS, offsetof(struct profile_location, address), MERGE_BY_HAND},
    {5, FIELD_ADDRESS, offsetof(struct profile_location, function_start), MERGE_BY_HAND},
    {6, FIELD_INDEX, offsetof(struct profile_location, first_frame), MERGE_BY_HAND},
    {7, FIELD_INDEX, offsetof(struct profile_location, frame_count), MERGE_BY_HAND},
    {8, FIELD_LANGUAGE, offsetof(struct profile_location, language), MERGE_BY_HAND},
    {9, FIELD_FLAG, offsetof(struct profile_location, is_machinery), MERGE_BY_HAND},
    {40, FIELD_ADDRESS, offsetof(struct profile_location, elided_frames), MERGE_BY_HAND},
    {0},
};

const struct field stack_fields[] = {
    {1, FIELD_INDEX, offsetof(struct profile_stack, thread), MERGE_BY_HAND},
    {2, FIELD_FINDING, offsetof(struct profile_stack, incomplete_reason), MERGE_BY_HAND},
    {3, FIELD_REAL, offsetof(struct profile_stack, samples), MERGE_BY_HAND},
    {4, FIELD_NUMBER, offsetof(struct profile_stack, weights[WEIGHT_CPU]), MERGE_SUM},
    {5, FIELD_NUMBER, offsetof(struct profile_stack, weights[WEIGHT_WALL]), MERGE_SUM},
    {6, FIELD_NUMBER, offsetof(struct profile_stack, weights[WEIGHT_ALLOC]), MERGE_SUM},
    {7, FIELD_NUMBER, offsetof(struct profile_stack, system_ns), MERGE_BY_HAND},
    {8, FIELD_NUMBER, offsetof(struct profile_stack, weights[WEIGHT_LIVE]), MERGE_SUM},
    {0},
};

const struct field wait_fields[] = {
    {1, FIELD_INDEX, offsetof(struct profile_wait_total, stack), MERGE_BY_HAND},
    {2, FIELD_TEXT, offsetof(struct profile_wait_total, wait.call), MERGE_FIRST},
    {3, FIELD_FINDING, offsetof(struct profile_wait_total, wait.object), MERGE_FIRST},
    {4, FIELD_NUMBER, offsetof(struct profile_wait_total, wait.owner_tid), MERGE_LAST},
    {5, FIELD_NUMBER, offsetof(struct profile_wait_total, wait.cause), MERGE_LAST},
    {6, FIELD_NUMBER, offsetof(struct profile_wait_total, wall_ns), MERGE_LAST},
    {7, FIELD_FINDING, offsetof(struct profile_wait_total, owner_stack.incomplete_reason),
     MERGE_FIRST},
    {0},
};

const struct field deadlock_fields[] = {
    {1, FIELD_INDEX, offsetof(struct profile_deadlock, process), MERGE_BY_HAND},
    {2, FIELD_FINDING, offsetof(struct profile_deadlock, description), MERGE_BY_HAND},
    {0},
};

const struct field goroutine_fields[] = {
    {1, FIELD_INDEX, offsetof(struct profile_goroutines, process), MERGE_BY_HAND},
    {2, FIELD_NUMBER, offsetof(struct profile_goroutines, count), MERGE_BY_HAND},
    {3, FIELD_TEXT, offsetof(struct profile_goroutines, state), MERGE_BY_HAND},
    {4, FIELD_FINDING, offsetof(struct profile_goroutines, incomplete_reason), MERGE_BY_HAND},
    {5, FIELD_FLAG, offsetof(struct profile_goroutines, is_system), MERGE_BY_HAND},
    {6, FIELD_NUMBER, offsetof(struct profile_goroutines, waited_ns), MERGE_BY_HAND},
    {7, FIELD_INDEX, offsetof(struct profile_goroutines, created_by), MERGE_BY_HAND},
    {8, FIELD_NUMBER, offsetof(struct profile_goroutines, lowest_id), MERGE_BY_HAND},
    {0},
};

const struct field sample_fields[] = {
    {1, FIELD_INDEX, offsetof(struct timed_sample, stack), MERGE_BY_HAND},
    {2, FIELD_NUMBER, offsetof(struct timed_sample, start_ns), MERGE_BY_HAND},
    {3, FIELD_NUMBER, offsetof(struct timed_sample, length_ns), MERGE_BY_HAND},
    {4, FIELD_STATE, offsetof(struct timed_sample, state), MERGE_BY_HAND},
    {5, FIELD_NUMBER, offsetof(struct timed_sample, count), MERGE_BY_HAND},
    {6, FIELD_NUMBER, offsetof(struct timed_sample, weights[WEIGHT_CPU]), MERGE_BY_HAND},
    {7, FIELD_NUMBER, offsetof(struct timed_sample, weights[WEIGHT_WALL]), MERGE_BY_HAND},
    {8, FIELD_NUMBER, offsetof(struct timed_sample, weights[WEIGHT_ALLOC]), MERGE_BY_HAND},
    {9, FIELD_NUMBER, offsetof(struct timed_sample, weights[WEIGHT_LIVE]), MERGE_BY_HAND},
    {10, FIELD_NUMBER, offsetof(struct timed_sample, system_ns), MERGE_BY_HAND},
    {0},
};

const struct field gap_fields[] = {
    {1, FIELD_NUMBER, offsetof(struct profile_gap, at_ns), MERGE_BY_HAND},
    {2, FIELD_NUMBER, offsetof(struct profile_gap, length_ns), MERGE_BY_HAND},
    {0},
};
