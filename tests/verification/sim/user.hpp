#pragma once

#include <deque>

#include "lease/ticket.hpp"
#include "verification/sim/plan.hpp"

namespace redlock::sim {

/// A thread that uses locks: a few times at random while things fail, then once more when they
/// have stopped failing. That last call waits for as long as it takes, and must succeed.
class User {
public:
    /// Starts a user who makes one call for a bequest: in this process, or with null in any.
    using StartSuccessor = std::function<void(Process*, Want)>;

    User(World& world, const Plan& plan, Checker& checker, Process& process, std::string name,
         std::vector<Want> wants, StartSuccessor start_successor);

    void start();
    const std::string& name() const { return name_; }
    bool done() const { return done_ || process_.crashed(); }

private:
    class Call final : public Ticket {
    public:
        Call(User& user, const Want& wanted, Duration wait, bool blocking)
            : Ticket{user.process_.engine(), wanted.specs, {wait}, &wanted.predecessors},
              want{wanted},
              user_{user},
              blocking_{blocking} {}

        const Want& want;

    private:
        void finish(LeasePtr lease, std::optional<Failure> failure) override;
        bool nudge() override;

        User& user_;
        bool blocking_;
    };

    void rest();
    void ask();
    void on_granted(const Want& want, LeasePtr lease);
    void on_refused(const std::optional<Failure>& failure);
    void begin_run(Holding& holding);
    void stay(Holding& holding);
    void work(Holding& holding);
    void extend(Holding& holding);
    void bequeath(Holding& holding);
    void end_succession();
    void release(Holding& holding);
    /// Whether the servers are sure to answer, and their answers to count.
    bool all_is_well() const { return plan_.calm && !(plan_.fresh && plan_.servers > 1); }

    World& world_;
    const Plan& plan_;
    Checker& checker_;
    Process& process_;
    std::string name_;
    std::vector<Want> wants_;
    const StartSuccessor start_successor_;
    const std::shared_ptr<Bequest> bequest_ = wants_.front().bequest;
    std::deque<Call> calls_;
    std::size_t calls_left_;
    bool done_ = false;
};

}  // namespace redlock::sim
