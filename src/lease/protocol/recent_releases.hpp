#pragma once

#include <memory>
#include <unordered_map>

#include "deployment/deployment.hpp"

namespace redlock::detail {

class OwnerRecord;

/// A client's latest releases, to be repeated in a master's next life. A replica that was promoted,
/// or a snapshot, may still have the hold, which would block its name for the rest of its lease. It
/// may also lack the mark that a job is done.
class RecentReleases {
public:
    explicit RecentReleases(Deployment& deployment) : deployment_{deployment} {}

    void add(const std::shared_ptr<OwnerRecord>& record);
    /// Whether any is of a hold that would not have expired yet.
    bool any();
    void repeat_behind(const Gate& gate);

private:
    struct Entry : Link<Entry> {
        std::size_t key = 0;
        Time released_at{};
        std::shared_ptr<OwnerRecord> record;
    };

    Deployment& deployment_;
    std::unordered_map<std::size_t, Entry> entries_;
    List<Entry> oldest_first_;
};

}  // namespace redlock::detail
