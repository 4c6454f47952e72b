/*
 * For each line read, prints the nanoseconds that a malloc/free pair takes: the best of 20 runs. A
 * line that is not empty has it leak some blocks first.
 */
#include "target.h"

#define PAIRS 500000
#define LEAKS 4000
#define LEAK_BYTES 8192

static void *volatile leaked;

int main(void)
{
    say_ready();
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        for (int i = 0; line[0] != '\n' && i < LEAKS; i++)
            leaked = malloc(LEAK_BYTES);
        int64_t best_ns = INT64_MAX;
        for (int run = 0; run < 20; run++) {
            int64_t start_ns = now_ns();
            for (int i = 0; i < PAIRS; i++) {
                void *volatile block = malloc(16 + (i & 0xf0));
                free(block);
            }
            int64_t took_ns = now_ns() - start_ns;
            best_ns = took_ns < best_ns ? took_ns : best_ns;
        }
        printf("%.2f", (double)best_ns / PAIRS);
        say("");
    }
    return 0;
}
