/* SPDX-License-Identifier: MIT */
/*
 * glibc 2.34 moved these functions into libc and gave them new versions, which a library built
 * there would demand of every system. The first versions are the same functions, and exist
 * everywhere: in libdl and libpthread before 2.34, which is why we name both as needed.
 */
#pragma once

#include <limits.h>

#ifdef __GLIBC__

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#endif

#define USE_FIRST_VERSION(name) __asm__(".symver " #name ", " #name "@" FIRST_GLIBC)

USE_FIRST_VERSION(dladdr);
USE_FIRST_VERSION(dlerror);
USE_FIRST_VERSION(dlopen);
USE_FIRST_VERSION(dlsym);
USE_FIRST_VERSION(pthread_getcpuclockid);

#endif
