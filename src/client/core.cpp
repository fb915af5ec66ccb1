#include "client/core.hpp"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>

#include <redlock/inspection.hpp>

#include "client/exit_drain.hpp"
#include "io/standard_error.hpp"

namespace redlock::detail {
namespace {

constexpr std::size_t most_unwaited_releases = 10'000;

Identity make_identity(const ClientOptions& options) {
    std::array<char, 33> id{};
    std::snprintf(id.data(), id.size(), "%016" PRIx64 "%016" PRIx64, os_random(), os_random());
    return {id.data(), process_label(), options.label};
}

}  // namespace

std::shared_ptr<Core> Core::make(const ClientOptions& options, std::vector<Location> locations,
                                 bool quorum) {
    const Uninterruptible whole;
    stay_loaded();
    ReplyParser::check_hiredis();
    for (const Location& location : locations) {
        if (location.tls) TlsContext::prepare_for_exit();
    }
    return {new Core{options, std::move(locations), quorum}, [](Core* core) { core->destroy(); }};
}

void Core::destroy() noexcept {
    const Uninterruptible whole;
    if (inherited()) return;
    if (callbacks_ && Reactor::jobs_of_this_thread() != nullptr) {
        return callbacks_->post({JobPtr{}, static_cast<Job*>(this)});  // Owns nothing.
    }
    delete this;
}

Core::Core(ClientOptions options, std::vector<Location> locations, bool quorum)
    : options_{std::move(options)},
      locations_{std::move(locations)},
      quorum_size_{quorum ? locations_.size() : 0} {}

// Binds an unused client to the calling process. False if it was used before `fork()`.
bool Core::claim() noexcept {
    unsigned user = unused;
    generation_.compare_exchange_strong(user, fork_generation());
    return !inherited();
}

void Core::start() {
    if (!claim()) {
        throw Error{Errc::forked,
                    "this client was used before fork(); make a new one in the child"};
    }
    const Uninterruptible whole;
    const std::lock_guard lock{start_mutex_};
    if (started_) return;
    // An earlier try may have failed halfway.
    if (!callbacks_) callbacks_.emplace("redlock-call");
    if (!notifier_)
        notifier_ = std::make_shared<Notifier>(options_.observer, callbacks_->inbox(),
                                               complain_on_standard_error);
    if (!reactor_) reactor_.emplace([this] { recover(); });
    if (!deployment_) deployment_.emplace(*reactor_, options_, locations_, quorum_size_ > 0);
    Identity identity = make_identity(options_);
    const auto commons = std::make_shared<ClientCommons>(notifier_);
    commons->core = weak_from_this();
    const bool made = reactor_->run([&] {
        engine_.emplace(*deployment_, std::move(identity), commons);
        if (closed_) engine_->close();
    });
    if (!made) throw std::bad_alloc{};
    started_ = true;
}

void Core::close() noexcept {
    if (!claim()) return;
    const std::lock_guard lock{start_mutex_};
    closed_ = true;
    if (started_) reactor_->run([this] { engine_->close(); });
}

Core::~Core() {
    if (!started_) {
        if (reactor_) reactor_->stop();
        return;
    }
    reactor_->run([this] { engine_->close(); });
    drain();
    reactor_->stop();
    notifier_->stop_thread_pool();
    callbacks_->stop();
}

bool Core::drain(Duration limit) noexcept {
    bool drained = false;
    static_cast<void>(try_await([&](auto wake) {
        const auto once = [this, wake, &drained, pending = std::make_shared<bool>(true)] {
            if (!std::exchange(*pending, false)) return;
            drained = engine_->session.releases.count == 0;
            wake();
        };
        engine_->session.releases.when_drained(once);
        reactor_->after(limit, once);
    }));
    return drained;
}

bool Core::drain_at_exit() noexcept {
    return drains_at_exit_ || (drains_at_exit_ = detail::drain_at_exit(weak_from_this()));
}

bool Core::release_unwaited(LeaseState& lease) noexcept {
    if (is_exiting() || !drain_at_exit()) return false;
    bool sent = false;
    reactor_->run_and_send([&] {
        if (engine_->session.releases.count >= most_unwaited_releases) return;
        engine_->holds.release_in_background(lease, nullptr);
        sent = true;
    });
    return sent;
}

void Core::Wait::end(bool success) noexcept {
    if (!linked()) return;
    unlink();
    succeeded = success;
    core.reactor_->wake(sleeper);
}

void Core::recover() noexcept {
    if (engine_) engine_->recover();
    while (!waits_.empty()) waits_.front().end(false);
}

}  // namespace redlock::detail
