/* A lock that is held across a sleep, or with "busy" across work, and threads that queue for it. */
#include <string.h>

#include "target.h"

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;
static int is_busy;

static NOINLINE void retry_backend(void)
{
    if (is_busy)
        burn(UINT64_MAX);
    sleep(1000);
    KEEP_FRAME();
}

static NOINLINE void *refresh_cache(void *barrier)
{
    name_thread("refresher");
    pthread_mutex_lock(&cache_lock);
    pthread_barrier_wait(barrier);
    retry_backend();
    return NULL;
}

static NOINLINE void *serve_request(void *barrier)
{
    name_thread("server");
    pthread_barrier_wait(barrier);
    pthread_mutex_lock(&cache_lock);
    return NULL;
}

static NOINLINE void *await_work(void *barrier)
{
    name_thread("pool");
    pthread_barrier_wait(barrier);
    pthread_mutex_lock(&pool_lock);
    for (;;)
        pthread_cond_wait(&work_ready, &pool_lock);
}

int main(int argc, char **argv)
{
    enum {
        SERVERS = 12,
        POOL = 30
    };
    static pthread_barrier_t barrier;
    is_busy = argc > 1 && strcmp(argv[1], "busy") == 0;
    pthread_barrier_init(&barrier, NULL, 2 + SERVERS + POOL);
    start_thread(refresh_cache, &barrier);
    for (int i = 0; i < SERVERS + POOL; i++)
        start_thread(i < SERVERS ? serve_request : await_work, &barrier);
    pthread_barrier_wait(&barrier);
    say_ready();
    await_line();
}
