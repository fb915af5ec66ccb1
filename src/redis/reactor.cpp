#include "redis/reactor.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

constexpr Duration stand_back_time = 2ms;

/// The timeout of `poll()` stands still while the machine is suspended, and leases do not.
constexpr Duration longest_sleep = 1s;

}  // namespace

Reactor::Section::~Section() {
    if (reactor_ == nullptr) return;
    if (reactor_->needs_service_) reactor_->thread_should_watch_ = true;
    reactor_->unlock();
}

void Reactor::Section::wait(Sleeper& sleeper) {
    Reactor& reactor = *std::exchange(reactor_, nullptr);
    if (!sleeper.woken_ && reactor.leader_ == nullptr && reactor.callers_ == 1) {
        reactor.lead(sleeper);
    }
    const bool must_sleep = !std::exchange(sleeper.woken_, false);
    sleeper.asleep_ = must_sleep;
    if (must_sleep || reactor.needs_service_) reactor.thread_should_watch_ = true;
    reactor.unlock();
    while (must_sleep && sem_wait(&sleeper.semaphore_) != 0) {
        // Interrupted by a signal.
    }
}

Reactor::Reactor() : Runtime{os_random()}, thread_{start_thread("redlock-io", [this] { run(); })} {}

void Reactor::stop() {
    if (!thread_.joinable()) return;
    {
        const std::lock_guard lock{mutex_};
        stopping_ = true;
    }
    thread_set_.bell.ring();
    thread_.join();
    const bool looking_up =
        helper_state_->exchange(HelperState::stopped) == HelperState::looking_up;
    if (helper_) helper_->stop(!looking_up);
    drop_tasks();
}

void Reactor::wake(Sleeper& sleeper) {
    if (std::exchange(sleeper.asleep_, false)) return to_wake_.push_back(&sleeper);
    sleeper.woken_ = true;
    if (&sleeper == leader_ && leader_asleep_) leader_set_.bell.ring();
}

void Reactor::unlock() {
    const bool rouse = thread_asleep_ && (needs_service_ || next_due() < thread_wakes_at_ ||
                                          thread_watches_ != thread_should_watch_);
    if (rouse) thread_asleep_ = false;
    const std::vector<Sleeper*> sleepers = std::exchange(to_wake_, {});
    mutex_.unlock();
    if (rouse) thread_set_.bell.ring();
    for (Sleeper* sleeper : sleepers) sem_post(&sleeper->semaphore_);
}

void Reactor::run() {
    lock();
    while (!stopping_) {
        run_due();
        flush();
        const Time start = now();
        if (start >= stand_back_until_) thread_should_watch_ = true;
        thread_watches_ = thread_should_watch_;
        if (thread_watches_ && leader_asleep_) leader_set_.bell.ring();

        thread_wakes_at_ = std::min(next_due(), thread_watches_ ? never : stand_back_until_);
        thread_asleep_ = true;
        poll(thread_set_, thread_watches_,
             thread_wakes_at_ == never
                 ? Duration::max()
                 : std::clamp(thread_wakes_at_ - start, Duration{0}, longest_sleep));
        // Replies come before timers, or a pause of this process would look like a timeout.
        if (!thread_watches_) poll(thread_set_, true, 0s);
    }
    unlock();
}

void Reactor::lead(Sleeper& sleeper) {
    leader_ = &sleeper;
    stand_back_until_ = now() + stand_back_time;
    thread_should_watch_ = false;
    for (flush(); !sleeper.woken_ && !thread_should_watch_; flush()) {
        leader_asleep_ = true;
        poll(leader_set_, true, Duration::max());
    }
    leader_ = nullptr;
}

void Reactor::flush() {
    while (std::exchange(needs_service_, false)) {
        // By index, because a failure may dial a new socket.
        for (std::size_t i = 0; i < sockets_.size(); ++i) {  // NOLINT(modernize-loop-convert)
            if (const auto socket = sockets_[i].lock()) socket->flush();
        }
    }
}

void Reactor::poll(PollSet& set, bool with_sockets, Duration timeout) {
    set.descriptors.clear();
    set.sockets.clear();
    if (with_sockets) {
        for (const auto& entry : sockets_) {
            if (const auto socket = entry.lock()) {
                set.descriptors.push_back(socket->interest());
                set.sockets.push_back(entry);
            }
        }
    }
    set.descriptors.push_back({set.bell.descriptor(), POLLIN, 0});

    unlock();
    wait_for_events(set.descriptors, timeout);
    if (set.descriptors.back().revents != 0) set.bell.silence();
    lock();

    (&set == &leader_set_ ? leader_asleep_ : thread_asleep_) = false;
    for (std::size_t i = 0; i < set.sockets.size() && !stopping_; ++i) {
        if (set.descriptors[i].revents == 0) continue;
        if (const auto socket = set.sockets[i].lock()) socket->on_ready(set.descriptors[i]);
    }
}

Millis Reactor::wall_clock() const {
    return std::chrono::floor<Millis>(std::chrono::system_clock::now().time_since_epoch());
}

std::shared_ptr<Stream> Reactor::dial(const Endpoint& endpoint, const TlsOptions* tls,
                                      Stream::Listener& listener) {
    auto socket = std::make_shared<Socket>(*this, listener, needs_service_);
    const auto unused = std::find_if(sockets_.begin(), sockets_.end(),
                                     [](const auto& entry) { return entry.expired(); });
    (unused == sockets_.end() ? sockets_.emplace_back() : *unused) = socket;

    if (auto addresses = literal_addresses(endpoint); !addresses.empty() && tls == nullptr) {
        socket->connect(std::move(addresses), nullptr);
        return socket;
    }
    struct Preparation {
        std::vector<Address> addresses;
        std::unique_ptr<TlsSession> session;
        std::optional<Failure> failure;
    };
    const auto prepared = std::make_shared<Preparation>();
    const std::weak_ptr<Socket> wanted = socket;
    offload(
        [this, state = helper_state_, prepared, wanted, endpoint, tls] {
            const auto change = [&state](HelperState from, HelperState to) {
                return state->compare_exchange_strong(from, to);
            };
            if (wanted.expired() || !change(HelperState::running, HelperState::looking_up)) return;
            prepared->failure = resolve(endpoint, prepared->addresses);
            if (!change(HelperState::looking_up, HelperState::running) || prepared->failure) return;
            try {
                if (tls != nullptr && !tls_) tls_ = TlsContext::load(*tls);
                if (tls != nullptr) prepared->session = tls_->open(endpoint.host);
            } catch (const Error& error) {
                prepared->failure = Failure{error.errc(), error.what()};
            }
        },
        [prepared, wanted] {
            const auto waiting = wanted.lock();
            if (!waiting) return;
            if (prepared->failure) return waiting->fail(*prepared->failure);
            waiting->connect(std::move(prepared->addresses), std::move(prepared->session));
        });
    return socket;
}

void Reactor::offload(Task work, Task then) {
    try {
        if (!helper_) helper_.emplace("redlock-dial");
    } catch (const Error&) {
        return;  // Out of threads. Whoever waits for this has a deadline, and tries again.
    }
    helper_->post([this, state = helper_state_, slow = std::move(work), next = std::move(then)] {
        if (*state != HelperState::stopped) slow();
        if (*state == HelperState::stopped) return;
        const Section section{*this};
        if (!stopping_) next();
    });
}

}  // namespace redlock::detail
