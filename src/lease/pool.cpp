#include "lease/pool.hpp"

#include "lease/line.hpp"

namespace redlock::detail {

Pool::Place Pool::add(Line& line) {
    if (lines_.size() >= capacity) lines_.front()->leave_pool(0s);
    return lines_.insert(lines_.end(), &line);
}

void Pool::close() {
    open_ = false;
    while (!lines_.empty()) lines_.front()->leave_pool(0s);
}

}  // namespace redlock::detail
