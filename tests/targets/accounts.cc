// Two threads take two std::mutex in opposite orders.
#include <mutex>
#include <thread>

#include "target.h"

namespace bank
{
std::mutex checking, savings;
}

static pthread_barrier_t both_hold;

static NOINLINE void transfer(std::mutex *from, std::mutex *to)
{
    name_thread("teller");
    std::lock_guard<std::mutex> first(*from);
    pthread_barrier_wait(&both_hold);
    std::lock_guard<std::mutex> second(*to);
}

int main()
{
    pthread_barrier_init(&both_hold, nullptr, 2);
    std::thread one(transfer, &bank::checking, &bank::savings);
    std::thread other(transfer, &bank::savings, &bank::checking);
    say_ready();
    one.join();
    other.join();
}
