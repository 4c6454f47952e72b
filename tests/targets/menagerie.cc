// Keeps a known number of objects of several types, and frees others. Each line adds more.
#include <memory>
#include <string>
#include <vector>

#include "target.h"

namespace zoo
{

struct Animal {
    virtual ~Animal() = default;
};

struct Swimmer {
    virtual ~Swimmer() = default;
    long strokes = 0;
};

struct Lion : Animal {
    char mane[96] = {};
};

struct Otter : Animal, Swimmer {
};

struct Dodo : Animal {
    char feathers[40] = {};
};

struct Whale : Animal {
    char blubber[300000] = {};
};

struct Ant : Animal {
    long load = 0;
};

template <typename Kept> struct Cage : Animal {
    Kept *kept = nullptr;
};

struct Keeper {
    long keys = 0;
};

} // namespace zoo

namespace
{

struct Stray : zoo::Animal {
};

void *volatile kept;

template <typename Type> void keep(int count)
{
    for (int i = 0; i < count; i++)
        kept = new Type;
}

void populate()
{
    std::vector<std::unique_ptr<zoo::Animal>> doomed;
    for (int i = 0; i < 5000; i++) {
        doomed.emplace_back(new zoo::Dodo);
        keep<zoo::Lion>(2);
    }
    keep<zoo::Otter>(3000);
    keep<zoo::Cage<zoo::Lion>>(200);
    keep<Stray>(70);
    keep<zoo::Whale>(3);
    for (int i = 0; i < 40; i++) {
        kept = new zoo::Ant[100];
        kept = new std::shared_ptr<zoo::Keeper>(std::make_shared<zoo::Keeper>());
    }
}

} // namespace

int main()
{
    populate();
    say_ready();
    for (;;) {
        await_line();
        keep<zoo::Otter>(20000);
        keep<zoo::Lion>(100);
        say("done");
    }
}
