/* Keeps the standard library busy under C++ names: templates, overloads, lambdas and exceptions. */
#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "target.h"

namespace shop
{
template <typename Key> class Ledger
{
  public:
    NOINLINE size_t settle(int count)
    {
        std::vector<std::string> names;
        for (int i = 0; i < count; i++) {
            totals[std::to_string(i * 7919 % 1000)] += i;
            names.push_back(std::to_string(i * 104729) + " is longer than a small string");
        }
        std::sort(names.begin(), names.end(), [](auto &a, auto &b) { return a > b; });
        if (++rounds % 2)
            throw std::runtime_error(names.front());
        return names.size();
    }

  private:
    std::map<Key, long> totals;
    int rounds = 0;
};

template <typename Book> NOINLINE size_t audit(Book &book)
{
    try {
        return book.settle(200) + 1;
    } catch (const std::runtime_error &) {
        return 0;
    }
}
} // namespace shop

int main() // NOLINT(bugprone-exception-escape)
{
    shop::Ledger<std::string> ledger;
    say_ready();
    for (;;)
        shop::audit(ledger);
}
