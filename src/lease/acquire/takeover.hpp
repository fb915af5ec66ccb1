#pragma once

#include "lease/acquire/caller.hpp"
#include "lease/hold/holds.hpp"

namespace redlock::detail {

/// A hold that its holder has left on Redis, for another to take over in one step.
struct Predecessor {
    std::string owner;
    /// The successor keeps it.
    std::optional<std::int64_t> seat{};
    /// Set for a transfer: a successor that fails gives the hold back for so long, so that it or a
    /// rival can try again. A downgrade has no way back.
    std::optional<Millis> takes_back{};
};

using Predecessors = std::vector<Predecessor>;

/// A transfer or a downgrade: takes each name from its predecessor. No release will bring one back,
/// so there is no queue, and a refusal is final. The first name settles a contest between rivals,
/// and the rest are then asked for at once.
class Takeover final : public Source {
public:
    /// There is one predecessor for each name.
    Takeover(Session& session, Holds& holds, Caller& caller, const Predecessors& predecessors)
        : session_{session}, holds_{holds}, caller_{caller}, predecessors_{predecessors} {}
    ~Takeover() override;

    Progress advance(std::optional<Failure>& failure) override;
    void on_deadline() override { session_.runtime().mark(caller_); }
    void stop() override;

private:
    class Name;

    Session& session_;
    Holds& holds_;
    Caller& caller_;
    const Predecessors& predecessors_;
    std::vector<std::shared_ptr<Name>> names_;  // Those under way, the last first.
};

}  // namespace redlock::detail
