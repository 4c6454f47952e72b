// Threads and functions whose names look like the fields of `perf script`. It ends by itself.
#include <pthread.h>
#include <time.h>

#include <utility>

static const int ROUNDS = 1000000;
static volatile long sink;

static inline __attribute__((always_inline)) void grind(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink = sink + i;
}

namespace
{
struct Mill {
    __attribute__((noinline)) void operator()(std::pair<int, long> load, void (*)(int)) const
    {
        grind(load.first);
    }
};
} // namespace

extern "C" __attribute__((noinline)) void *work(void *name)
{
    pthread_setname_np(pthread_self(), static_cast<const char *>(name));
    for (timespec used = {}; !used.tv_sec && used.tv_nsec < 60000000;) {
        Mill()({ROUNDS, 0}, nullptr);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return nullptr;
}

int main()
{
    char names[][16] = {"pool 1 12", "a/b [3] 4.5: x"};
    for (char *name : names) {
        pthread_t thread;
        pthread_create(&thread, nullptr, work, name);
        pthread_join(thread, nullptr);
    }
}
