/* A place in the kernel's code, told without its address, which would give away KASLR's secret. */
#pragma once

#include <stdint.h>

/** An offset beyond this is in no function, and would tell how far apart two regions lie. */
#define KERNEL_MAX_FUNCTION_BYTES (UINT64_C(1) << 20)

/** The strings are borrowed. */
struct kernel_place {
    const char *symbol; /* NULL if it is unknown, and then so is the rest */
    const char *module; /* the loadable one that has it, or NULL */
    uint64_t offset;    /* from the symbol */
};
