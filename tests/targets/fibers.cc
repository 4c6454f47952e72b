// Does nothing but switch between two of Boost's fibers.
#include <boost/context/fiber.hpp>

#include "target.h"

int main()
{
    using boost::context::fiber;
    fiber other{[](fiber &&caller) -> fiber {
        for (;;)
            caller = std::move(caller).resume();
    }};
    other = std::move(other).resume();
    say_ready();
    for (;;)
        other = std::move(other).resume();
}
