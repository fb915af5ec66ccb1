#include "faults.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace redlock::test {
namespace {

thread_local bool thread_is_exposed = false;

// Relaxed, so that they order nothing and hide no race from the thread sanitizer.
constexpr auto relaxed = std::memory_order_relaxed;
std::atomic<Fault> planned_fault{Fault::none};
std::atomic<std::size_t> planned_chance{0};
std::atomic<std::size_t> chances_so_far{0};

void* allocate(std::size_t size) noexcept {
    if (strikes(Fault::no_memory) || strikes(Fault::memory_outage)) return nullptr;
    return std::malloc(size == 0 ? 1 : size);
}

}  // namespace

std::string to_string(Fault fault) {
    constexpr std::array names{"none",        "error", "no_buffers", "try_again",
                               "short_count", "stall", "no_memory",  "memory_outage"};
    return names.at(static_cast<std::size_t>(fault));
}

Exposure::Exposure(bool exposed) noexcept : before_{std::exchange(thread_is_exposed, exposed)} {}

Exposure::~Exposure() { thread_is_exposed = before_; }

bool Exposure::of_this_thread() noexcept { return thread_is_exposed; }

void plan_fault(Fault fault, std::size_t chance) noexcept {
    chances_so_far = 0;
    planned_chance = chance;
    planned_fault = fault;
}

std::size_t end_faults() noexcept {
    planned_fault = Fault::none;
    return chances_so_far;
}

bool strikes(Fault fault) noexcept {
    if (!thread_is_exposed || fault != planned_fault.load(relaxed)) return false;
    const std::size_t chance = chances_so_far.fetch_add(1, relaxed);
    const std::size_t first = planned_chance.load(relaxed);
    return chance >= first && chance - first < (fault == Fault::memory_outage ? outage_length : 1);
}

}  // namespace redlock::test

// The sanitizers replace each form by itself, so none may be left to its default.

void* operator new(std::size_t size) {
    if (void* memory = redlock::test::allocate(size)) return memory;
    throw std::bad_alloc{};
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
    return redlock::test::allocate(size);
}
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new[](std::size_t size, const std::nothrow_t& tag) noexcept {
    return operator new(size, tag);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
