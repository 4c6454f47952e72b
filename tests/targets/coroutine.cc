// Spins in a function whose mangled name has over 4,000 bytes, called by a resumed coroutine.
#include <coroutine>
#include <utility>

#include "assembly.h"
#include "target.h"

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<> handle;
};

template <int... Numbers> NOINLINE void spin(std::integer_sequence<int, Numbers...>)
{
    say_ready();
    __asm__ volatile(ASM_LOOP);
}

struct Shop {
    NOINLINE Task serve(int)
    {
        spin(std::make_integer_sequence<int, 800>());
        KEEP_FRAME();
        co_return;
    }
};

int main()
{
    Shop().serve(1).handle.resume();
    KEEP_FRAME();
    return 0;
}
