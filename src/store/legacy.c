#include "store/legacy.h"

#define BY_PPROF "convert it with: go tool pprof -proto PROGRAM FILE > profile.pb.gz"
#define BY_PPROF_ALONE "convert it with: go tool pprof -proto FILE > profile.pb.gz"
#define BY_JEPROF "convert it with: jeprof --collapsed PROGRAM FILE > profile.folded"
#define BY_PERF "convert it with: perf script --header -F +pid -i FILE > profile.perf"
#define BY_GO "fetch it again without debug=, or write it with WriteTo(file, 0)"

/** A text whose first line has this start and, after that, this mark. */
struct signature {
    const char *start, *mark, *format, *advice;
};

static const struct signature signatures[] = {
    {"PERFILE", "", "perf's own data file", BY_PERF},
    {"2ELIFREP", "", "perf's own data file", BY_PERF},
    {"heap_v2/", "", "a heap profile from jemalloc", BY_JEPROF},
    {"heap profile:", "@ heap/", "a heap profile in Go's text form", BY_PPROF},
    {"heap profile:", "@ growth", "a profile of heap growth from gperftools", BY_PPROF},
    {"heap profile:", "@ ", "a heap profile from gperftools", BY_PPROF},
    {"--- heapz ", "", "a Java heap profile in pprof's legacy form", BY_PPROF_ALONE},
    {"--- contentionz ", "", "a contention profile in pprof's legacy form", BY_PPROF},
    {"--- contention:", "", "a blocking profile in Go's text form", BY_PPROF},
    {"--- mutex:", "", "a mutex profile in Go's text form", BY_PPROF},
    {"--- threadz ", "", "a list of threads in pprof's legacy form", BY_PPROF},
    {"--- Thread ", "stack: ---", "a list of threads in pprof's legacy form", BY_PPROF},
    /* go tool pprof takes its empty stacks for damage. */
    {"threadcreate profile: total ", "", "a profile of new threads in Go's text form", BY_GO},
    {"goroutine profile: total ", "", "a goroutine profile in Go's text form", BY_PPROF},
    {"", " profile: total ", "a profile in Go's text form", BY_PPROF},
    {"goroutine ", "]:", "a traceback of goroutines, which has no counts", BY_GO},
    /* jeprof cannot read back what its own --raw writes. */
    {"--- symbol", "", "a profile that google-pprof --raw or jeprof --raw has symbolized",
     "of jemalloc's, give the original; or else "
     "convert it with: google-pprof --collapsed FILE > profile.folded"},
    {"\xfd"
     "7zXZ",
     "", "compressed with xz", "read it with: xz -dc FILE | attach-prof report -"},
    {"\x28\xb5\x2f\xfd", "", "compressed with zstd",
     "read it with: zstd -dc FILE | attach-prof report -"},
    {"BZh", "1AY&SY", "compressed with bzip2",
     "read it with: bzip2 -dc FILE | attach-prof report -"},
};

static uint64_t word_at(const char *bytes, size_t width, bool is_big_endian)
{
    uint64_t word = 0;
    for (size_t i = 0; i < width; i++)
        word = word << 8 | (uint8_t)bytes[is_big_endian ? i : width - 1 - i];
    return word;
}

/** It starts with the machine words 0, 3, and 0 for native code or 1 for Java. */
static struct error *refuse_cpu_profile(struct slice content, size_t width, bool is_big_endian)
{
    uint64_t words[3];
    if (slice_length(content) < ARRAY_SIZE(words) * width)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = word_at(content.start + i * width, width, is_big_endian);
    if (words[0] != 0 || words[1] != 3 || words[2] > 1)
        return NULL;
    return error_hint(error_new(ERROR_FAILURE, "it is a %s",
                                words[2] ? "Java CPU profile in pprof's legacy form"
                                         : "CPU profile from gperftools"),
                      "%s", words[2] ? BY_PPROF_ALONE : BY_PPROF);
}

struct error *legacy_refusal(struct slice content)
{
    for (size_t width = 4; width <= 8; width += 4) {
        TRY(refuse_cpu_profile(content, width, false));
        TRY(refuse_cpu_profile(content, width, true));
    }
    content.end = content.start + MIN(slice_length(content), 4 * KIB);
    struct lines lines = lines_of(content);
    struct slice line;
    if (!lines_next(&lines, &line))
        return NULL;
    for (const struct signature *one = signatures; one < signatures + ARRAY_SIZE(signatures);
         one++) {
        struct slice rest = line;
        if (slice_skip(&rest, one->start) &&
            memmem(rest.start, slice_length(rest), one->mark, strlen(one->mark)))
            return error_hint(error_new(ERROR_FAILURE, "it is %s", one->format), "%s", one->advice);
    }
    return NULL;
}
