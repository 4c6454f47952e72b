/*
 * Preloaded into the tool, this damages what it reads of other processes. DAMAGE holds a seed, how
 * many reads to spare at first, and how many bytes there are for each damaged word. A word is
 * always damaged in the same way, so that a list that has been bent into a circle stays one.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static unsigned long seed, spared, spacing = 1;

__attribute__((constructor)) static void read_setting(void)
{
    char *text = getenv("DAMAGE");
    if (!text)
        abort();
    seed = strtoul(text, &text, 10);
    spared = strtoul(text, &text, 10);
    spacing = strtoul(text, &text, 10) / sizeof(uint64_t);
}

static uint64_t mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ seed << 48) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t damaged(uint64_t word, uint64_t address, uint64_t chance)
{
    uint64_t amount = chance >> 8;
    switch (chance % 6) {
    case 0:
        return 0;
    case 1:
        return word | UINT64_C(0x7fffffff) << amount % 2 * 32;
    case 2:
        return address - amount % 16 * sizeof(word);
    case 3:
        return word + amount % 32 * sizeof(word);
    case 4:
        return word ^ UINT64_C(1) << amount % 64;
    default:
        return chance;
    }
}

static void damage(unsigned char *bytes, uint64_t address, size_t size)
{
    uint64_t word;
    for (size_t at = -address % sizeof(word); at + sizeof(word) <= size; at += sizeof(word)) {
        uint64_t chance = mix(mix(address + at));
        if (chance % spacing)
            continue;
        memcpy(&word, bytes + at, sizeof(word));
        word = damaged(word, address + at, mix(chance));
        memcpy(bytes + at, &word, sizeof(word));
    }
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                         const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    ssize_t size = syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
    if (spared) {
        spared--;
        return size;
    }
    /* The tool reads into one buffer. */
    for (size_t done = 0; size > 0 && done < (size_t)size; done += rvec++->iov_len)
        damage((unsigned char *)lvec->iov_base + done, (uintptr_t)rvec->iov_base, rvec->iov_len);
    return size;
}
