#pragma once

#include <list>

#include <redlock/options.hpp>

#include "redis/time.hpp"

namespace redlock::detail {

class Line;

/// The lines that keep their holds for one `LockPool`, least recently used first.
class Pool {
public:
    using Place = std::list<Line*>::iterator;

    explicit Pool(const PoolOptions& options)
        : idle_timeout{options.idle_timeout},
          max_hold{options.max_hold},
          capacity{options.capacity} {}

    bool open() const { return open_; }
    std::size_t size() const { return lines_.size(); }

    /// Makes room first, if need be.
    Place add(Line& line);
    void touch(Place place) { lines_.splice(lines_.end(), lines_, place); }
    void remove(Place place) { lines_.erase(place); }
    /// Gives up every name, and keeps no more.
    void close();

    const Duration idle_timeout;
    const Duration max_hold;
    const std::size_t capacity;

private:
    std::list<Line*> lines_;
    bool open_ = true;
};

}  // namespace redlock::detail
