#pragma once

#include <memory>
#include <optional>

#include "redis/dialling.hpp"

namespace redlock::detail {

/// Gathers what a connection needs before it can dial: addresses, credentials and TLS files. Each
/// step may block for any time and cannot be cut short, so its answer is used whenever it comes.
class Preparation {
public:
    using Done = std::function<void(const std::optional<Failure>&)>;

    /// `done` is called once for each `start` that is not cancelled, perhaps at once.
    Preparation(Runtime& runtime, const Dialling& dialling, Done done);

    void start(const Endpoint& endpoint);
    void cancel() { active_ = false; }
    /// Names a step that is still under way.
    Failure too_slow() const;

    // After a success.
    const Lookup& lookup() const { return *lookup_; }
    const Credentials& credentials() const { return *credentials_; }

private:
    /// Runs `work` on another thread, unless an earlier `start` still has it under way. `work`
    /// returns a value for `keep`, or throws an `Error`.
    template <class Value, class Work, class Keep>
    void run_step(bool Preparation::*under_way, Runtime::Thread thread, Work work, Keep keep);
    void ask_credentials();
    void load_tls();
    void on_step(const std::optional<Failure>& failure);

    Runtime& runtime_;
    const Dialling& dialling_;
    const Done done_;
    /// Steps refer to this weakly, since they may outlast the object.
    const std::shared_ptr<Preparation*> self_ = std::make_shared<Preparation*>(this);
    Endpoint endpoint_;
    std::optional<Lookup> lookup_;
    std::optional<Credentials> credentials_;
    bool active_ = false;
    bool tls_is_current_ = false;
    bool asking_credentials_ = false;
    bool loading_tls_ = false;
};

}  // namespace redlock::detail
