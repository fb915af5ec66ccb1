#pragma once

#include <cstdint>
#include <initializer_list>
#include <iomanip>
#include <map>
#include <ostream>
#include <random>
#include <set>
#include <sstream>
#include <string>

#include "io/runtime.hpp"

namespace redlock::sim {

using namespace detail;

/// A machine's clock, which maps the world's true time to its own.
struct Clock {
    Duration offset{};
    std::int64_t drift_ppm = 0;

    Duration read(Duration truth) const { return offset + truth + truth * drift_ppm / million; }
    /// A true time at which it has just reached `reading`.
    Duration reaches(Duration reading) const {
        const Duration elapsed = reading - offset;
        return elapsed - elapsed * drift_ppm / (million + drift_ppm) + 2ns;
    }

private:
    static constexpr std::int64_t million = 1'000'000;
};

/// What every machine's clock reads, but for its error, when a run starts.
inline constexpr Duration calendar_start = 1'800'000'000s;

/// The true time, the chance and the verdict of one run.
class World {
public:
    /// `trace` may be null.
    World(std::uint64_t seed, std::ostream* trace) : random_{seed}, trace_{trace} {}

    Duration now() const { return now_; }
    /// Events of one instant run in the order in which they were added.
    void at(Duration when, Task event) { events_.emplace(std::max(when, now_), std::move(event)); }
    /// Runs the next event; false if there is none.
    bool step() {
        if (events_.empty()) return false;
        const auto event = events_.extract(events_.begin());
        now_ = event.key();
        event.mapped()();
        return true;
    }

    // The standard distributions differ between libraries, and a seed must replay anywhere.
    std::size_t below(std::size_t bound) { return random_() % bound; }
    bool one_in(std::size_t odds) { return odds != 0 && below(odds) == 0; }
    Duration up_to(Duration longest) {
        return Duration{below(static_cast<std::size_t>(longest.count()) + 1)};
    }
    template <class T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

    bool tracing() const { return trace_ != nullptr; }
    template <class... Parts>
    void note(const Parts&... parts) {
        if (!tracing()) return;
        *trace_ << std::fixed << std::setprecision(3) << std::setw(10)
                << std::chrono::duration<double, std::milli>{now_}.count() << "  ";
        (*trace_ << ... << parts) << '\n';
    }

    /// Records a broken promise, which ends the run.
    template <class... Parts>
    void fail(const Parts&... parts) {
        if (!violation_.empty()) return;
        std::ostringstream text;
        (text << ... << parts);
        violation_ = text.str();
        note("VIOLATION: ", violation_);
    }
    const std::string& violation() const { return violation_; }

    /// The owners that were granted a lock, or offered to be handed it, by a request whose sender
    /// had given its connection up, or had left the hold for a successor.
    std::set<std::string> granted_late;
    std::set<std::string> predecessors;

private:
    std::mt19937_64 random_;
    std::ostream* trace_;
    Duration now_{};
    std::multimap<Duration, Task> events_;
    std::string violation_;
};

}  // namespace redlock::sim
