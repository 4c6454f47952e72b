/* Allocates briskly for a moment, and exits. */
#include "target.h"

int main(void)
{
    for (int round = 0; round < 200; round++) {
        void *volatile block = malloc(1 << 20);
        free(block);
        usleep(500);
    }
}
