#pragma once

#include <atomic>
#include <future>
#include <string>

#include <redlock/redlock.hpp>

#include "support/eventually.hpp"

namespace redlock::test {

inline LockOptions with_note(std::string note, LockOptions options = {}) {
    options.note = std::move(note);
    return options;
}

/// Stands for "leader" on a thread of its own, and leads until its term ends.
class Candidate {
public:
    explicit Candidate(const Client& client, const LockOptions& options = {})
        : election{client.election("leader", options)} {}
    ~Candidate() { election.resign(); }

    bool comes_to_lead() const {
        return eventually([this] { return token != 0; });
    }
    bool is_running() const {
        return run_.wait_for(std::chrono::seconds{0}) == std::future_status::timeout;
    }
    /// Throws what `run` threw.
    bool stops() {
        if (!eventually([this] { return !is_running(); })) return false;
        run_.get();
        return true;
    }

    const Election election;
    std::atomic<std::uint64_t> token{0};  ///< 0 while it does not lead.
    std::atomic<int> terms{0};

private:
    std::future<void> run_ = std::async(std::launch::async, [this] {
        election.run([this](const Term& term) {
            ++terms;
            token = term.token();
            term.wait_for(std::chrono::hours::max());
            token = 0;
        });
    });
};

}  // namespace redlock::test
