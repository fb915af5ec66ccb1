#pragma once

#include <list>

#include "lease/share/queues.hpp"

namespace redlock::detail {

/// Gets a caller its names from the queues. It tries several all at once. If one is busy, it keeps
/// those before it, releases the rest, and waits for that one. So a caller that waits holds only
/// earlier names, and no two can deadlock.
class Gathering final : public Source {
public:
    Gathering(const Deployment& deployment, Queues& queues, Caller& caller)
        : deployment_{deployment}, queues_{queues}, caller_{caller} {}

    Progress advance(std::optional<Failure>& failure) override;
    void on_deadline() override;
    void stop() override;
    void claim_turn();
    /// Whether it got all its names in one try.
    bool never_waited() const { return asks_ == 1; }
    /// After a failed allocation, when the queues are not to be touched.
    void release_tries();
    void forget() noexcept;

private:
    std::size_t names_in_turn() const;
    void remember_busy(std::size_t names) {
        queues_.busy_set(caller_.specs) = {caller_.specs.front()->key_hash, names};
    }
    void ask(bool waits);

    const Deployment& deployment_;
    Queues& queues_;
    Caller& caller_;
    QueueEntry awaited_{caller_};
    std::list<QueueEntry> tries_;
    std::size_t asks_ = 0;
    std::size_t wasted_ = 0;  // Tries that came to nothing.
};

}  // namespace redlock::detail
