/* The counts of a bucket of Go's memory profile, at two moments. */
#include <stdlib.h>
#include <string.h>

#include "runtime/go/buckets.h"
#include "util/macros.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct {
        uint64_t size, start[GO_COUNTS_MAX_WORDS], now[GO_COUNTS_MAX_WORDS];
    } input = {0};
    memcpy(&input, data, MIN(size, sizeof(input)));
    size_t words = go_counts_guess_words(input.start, input.size);
    struct go_counts start, now;
    if (words && go_counts_parse(input.start, words, &start) &&
        go_counts_parse(input.now, words, &now) && go_counts_kept(&start, &now) > now.allocated)
        abort();
    return 0;
}
