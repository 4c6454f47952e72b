/* Processes that share locks: "crossed" deadlocks two of them, and in "contention" eight compete.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "target.h"

struct shared {
    pthread_mutex_t mutexes[2];
    volatile int holders;
};

static void cross(struct shared *shared)
{
    int own = fork() == 0;
    pthread_mutex_lock(&shared->mutexes[own]);
    __atomic_add_fetch(&shared->holders, 1, __ATOMIC_SEQ_CST);
    while (shared->holders < 2)
        usleep(1000);
    if (!own)
        say_ready();
    pthread_mutex_lock(&shared->mutexes[!own]);
}

/** Each takes the two locks one after the other, so a careless reading shows them crossed. */
static void compete(struct shared *shared)
{
    int file = open("lock", O_CREAT | O_RDWR, 0600);
    for (;;) {
        pthread_mutex_lock(&shared->mutexes[0]);
        usleep(200);
        pthread_mutex_unlock(&shared->mutexes[0]);
        REQUIRE(flock(file, LOCK_EX) == 0);
        usleep(200);
        REQUIRE(flock(file, LOCK_UN) == 0);
    }
}

int main(int argc, char **argv)
{
    struct shared *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    for (int i = 0; i < 2; i++)
        pthread_mutex_init(&shared->mutexes[i], &attributes);
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "crossed") == 0)
        cross(shared);
    for (int i = 0; i < 8; i++) {
        if (fork() == 0)
            compete(shared);
    }
    say_ready();
    await_line();
}
