/* SPDX-License-Identifier: MIT */
/* malloc() takes no context, so unlike the tool the library keeps its state in atomic globals. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbol_versions.h"

#define SMALLEST_PAGE ((uintptr_t)4096)

#define NOINLINE __attribute__((noinline))
#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define ACQUIRE(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define RELEASE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define FETCH_ADD(variable, value) __atomic_fetch_add(&(variable), value, __ATOMIC_SEQ_CST)

/** Compare and swap. A failure leaves the present value in @expected. */
#define SWAP_IF(variable, expected, value)                                                         \
    __atomic_compare_exchange_n(&(variable), &(expected), value, false, __ATOMIC_SEQ_CST,          \
                                __ATOMIC_SEQ_CST)

/** Multiplying by this spreads a word's low bits over the high ones. */
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)
