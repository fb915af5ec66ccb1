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
    std::size_t end_of_tries(std::size_t held) const;
    void ask(bool waits);

    const Deployment& deployment_;
    Queues& queues_;
    Caller& caller_;
    QueueEntry awaited_{caller_};
    std::list<QueueEntry> tries_;
    std::size_t asks_ = 0;
    std::size_t wasted_ = 0;      // Tries that came to nothing.
    std::size_t refused_at_ = 0;  // How many names it had at the latest refusal.
    std::size_t were_busy_ = 0;   // The names up to the one that refused the call before.
};

}  // namespace redlock::detail
