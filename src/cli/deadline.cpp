#include "deadline.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <new>
#include <system_error>

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;

/// Counts the time that the machine was suspended, as a lease does.
Deadline::Duration time_since_boot() {
    timespec now{};
#ifdef __APPLE__
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
#else
    clock_gettime(CLOCK_BOOTTIME, &now);
#endif
    return std::chrono::seconds{now.tv_sec} + Deadline::Duration{now.tv_nsec};
}

void* map_shared(std::size_t size) {
    void* const memory =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) return memory;
    throw std::system_error{errno, std::generic_category(), "cannot share memory"};
}

}  // namespace

struct Deadline::Shared {
    static_assert(std::atomic<Duration::rep>::is_always_lock_free, "two processes use it");

    std::atomic<Duration::rep> lease_end{0};  // Since boot.
    std::atomic<bool> stopping{false};
};

// A renewal is due after a third of the lease. These shares leave it another third to succeed.
Deadline::Deadline(Duration lease, Duration kill_after)
    : margin_{std::min<Duration>(lease / 10, 500ms)},
      notice_{std::min(lease / 5, kill_after)},
      shared_{new (map_shared(sizeof(Shared))) Shared} {}

Deadline::~Deadline() { munmap(shared_, sizeof(Shared)); }

void Deadline::follow(const LeaseView& lease) {
    // In this order, a pause between the readings makes the result early, not late.
    const Duration now = time_since_boot();
    const auto valid_until = lease.valid_until();
    const Duration left = valid_until - std::chrono::steady_clock::now();
    // A lease grows shorter if its master is cut off. One that has ended leaves its last deadline.
    if (left > 0s) shared_->lease_end = (now + left).count();
}

Deadline::Duration Deadline::time_to_kill() const {
    const Duration now = time_since_boot();
    return Duration{shared_->lease_end} - margin_ - now;
}

bool Deadline::must_stop() const { return stop_has_begun() || time_to_kill() <= notice_; }

bool Deadline::must_kill() const { return time_to_kill() <= 0s; }

std::chrono::milliseconds Deadline::next_check() const {
    const Duration due = time_to_kill() - (stop_has_begun() ? 0s : notice_);
    // Never long: the guard learns of a renewal only from the holder, and a sleep does not count
    // the time that the machine was suspended.
    return std::max(std::chrono::floor<std::chrono::milliseconds>(std::min(due, margin_ / 2)), 1ms);
}

bool Deadline::begin_stop() { return !shared_->stopping.exchange(true); }

bool Deadline::stop_has_begun() const { return shared_->stopping; }

}  // namespace redlock::cli
