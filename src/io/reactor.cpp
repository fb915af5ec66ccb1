#include "io/reactor.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

/// How often the I/O thread polls the sockets while callers lead. Each poll takes a core from a
/// caller.
constexpr Duration stand_back_time = 20ms;

/// A caller that has led for this long goes to sleep, where `pthread_cancel` can reach it.
constexpr Duration longest_lead = 100ms;

/// The timeout of `poll()` stands still while the machine is suspended, and leases do not.
constexpr Duration longest_sleep = 1s;

/// The server should not stand idle while the I/O thread wakes a crowd of callers. So once this
/// many calls wait for that thread to send their commands, the last caller sends them.
constexpr unsigned batch_of_calls = 16;

/// Keeps a thread from spinning while `poll()`, or every allocation, fails.
constexpr Duration pause_after_fault = 1ms;

thread_local JobQueue* own_jobs = nullptr;

}  // namespace

Reactor::PollSet::PollSet() {
    require(os().open_bell(bell), "open a descriptor");
    descriptors[0] = {bell.heard, POLLIN, 0};
}

// Retried, because a lost ring would leave the polling thread asleep for ever.
void Reactor::PollSet::ring() const noexcept {
    for (int tries = 0; tries < 100 && os().ring(bell) < 0; ++tries) std::this_thread::yield();
}

Reactor::Reactor(Task on_no_memory) : Runtime{os_random()}, on_no_memory_{std::move(on_no_memory)} {
    handle_->reactor = this;
    thread_ = start_thread("redlock-io", [this] { serve(); });
}

JobQueue* Reactor::jobs_of_this_thread() noexcept { return own_jobs; }

void Reactor::stop() noexcept {
    if (!thread_.joinable()) return;
    {
        const std::scoped_lock lock{handle_->mutex, mutex_};
        handle_->reactor = nullptr;
        stopping_ = true;
    }
    thread_set_.ring();
    thread_.join();
    helper_.reset();
    drop_tasks();
}

void Reactor::recover() noexcept {
    drop_tasks();
    resolver_.forget();
    on_no_memory_();
}

void Reactor::wake(Sleeper& sleeper) noexcept {
    if (std::exchange(sleeper.asleep_, false)) {
        *std::exchange(last_to_wake_, &sleeper.next_to_wake_) = &sleeper;
        return;
    }
    sleeper.woken_ = true;
    if (&sleeper == leader_ && leader_set_.asleep) leader_set_.ring();
}

void Reactor::leave() noexcept {
    if (for_sockets_.needs_service) thread_should_watch_ = true;
    unlock();
}

void Reactor::unlock() noexcept {
    const bool wake_thread =
        thread_set_.asleep && (for_sockets_.needs_service || next_due() < thread_wakes_at_ ||
                               thread_watches_ != thread_should_watch_);
    if (wake_thread) thread_set_.asleep = false;
    *std::exchange(last_to_wake_, &first_to_wake_) = nullptr;
    Sleeper* sleeper = std::exchange(first_to_wake_, nullptr);
    mutex_.unlock();
    if (wake_thread) thread_set_.ring();
    while (sleeper != nullptr) std::exchange(sleeper, sleeper->next_to_wake_)->signal_.post();
}

void Reactor::unlock_and_run_jobs() noexcept {
    unlock();
    while (own_jobs != nullptr && !own_jobs->empty()) own_jobs->pop()->run();
}

// With other callers waiting, the I/O thread sends all their commands in one packet.
void Reactor::send_if_alone() noexcept {
    if (callers_ == 0 && for_sockets_.needs_service) send();
}

void Reactor::send() noexcept {
    const Uninterruptible whole;
    attempt([this] { flush(); });
    for (const auto& entry : sockets_) {
        const auto socket = entry.lock();
        if (socket && (socket->interest().events & POLLOUT) != 0) for_sockets_.needs_service = true;
    }
}

void Reactor::wait(Sleeper& sleeper) {
    if (!sleeper.woken_ && leader_ == nullptr && callers_ == 1) lead(sleeper);
    if (for_sockets_.needs_service && ++unsent_calls_ >= batch_of_calls) send();
    const bool must_sleep = !std::exchange(sleeper.woken_, false);
    sleeper.asleep_ = must_sleep;
    if (must_sleep) thread_should_watch_ = true;
    leave();
    if (must_sleep) sleeper.signal_.wait();
}

void Reactor::serve() {
    const auto one_turn = [this] {
        run_due();
        // The I/O thread must read the replies to commands that its own timers have sent.
        if (for_sockets_.needs_service) thread_should_watch_ = true;
        flush();
        const Time start = now();
        if (leader_set_.asleep && start < leading_since_ + longest_lead) {
            stand_back_until_ = start + stand_back_time;
        }
        if (start >= stand_back_until_) thread_should_watch_ = true;
        thread_watches_ = thread_should_watch_;
        if (thread_watches_ && leader_set_.asleep) leader_set_.ring();

        thread_wakes_at_ = std::min(next_due(), thread_watches_ ? never : stand_back_until_);
        poll(thread_set_, thread_watches_,
             thread_wakes_at_ == never
                 ? Duration::max()
                 : std::clamp(thread_wakes_at_ - start, Duration{0}, longest_sleep));
        // Replies come before timers, or a pause of this process would look like a timeout.
        if (!thread_watches_) poll(thread_set_, true, 0s);
    };
    JobQueue jobs;
    own_jobs = &jobs;
    mutex_.lock();
    while (!stopping_) {
        if (attempt(one_turn)) continue;
        unlock_and_run_jobs();
        std::this_thread::sleep_for(pause_after_fault);
        mutex_.lock();
    }
    unlock();
    own_jobs = nullptr;
}

void Reactor::lead(Sleeper& sleeper) {
    const Uninterruptible whole;
    leader_ = &sleeper;
    leading_since_ = now();
    stand_back_until_ = leading_since_ + stand_back_time;
    thread_should_watch_ = false;
    attempt([&] {
        for (flush(); !sleeper.woken_ && !thread_should_watch_; flush()) {
            if (!read_ahead()) poll(leader_set_, true, Duration::max());
        }
    });
    leader_ = nullptr;
}

// Tries to read without polling first. A server on the same core has answered by the time that
// `send` returns, so this saves a call. After a read that finds nothing, it is skipped for a while.
bool Reactor::read_ahead() {
    if (polls_before_reading_ahead_ > 0) {
        --polls_before_reading_ahead_;
        return false;
    }
    bool sent = false;
    bool read = false;
    for (std::size_t i = 0; i < sockets_.size(); ++i) {  // NOLINT(modernize-loop-convert)
        const auto socket = sockets_[i].lock();
        if (!socket || !socket->take_sent()) continue;
        sent = true;
        read = socket->receive() || read;
        settle();
    }
    if (sent && !read) polls_before_reading_ahead_ = 7;
    return read;
}

void Reactor::flush() {
    unsent_calls_ = 0;
    while (std::exchange(for_sockets_.needs_service, false)) {
        // By index, because a failure may dial a new socket.
        for (std::size_t i = 0; i < sockets_.size(); ++i) {  // NOLINT(modernize-loop-convert)
            if (const auto socket = sockets_[i].lock()) socket->flush();
        }
        settle();
    }
}

void Reactor::poll(PollSet& set, bool with_sockets, Duration timeout) {
    set.descriptors.resize(1);
    set.sockets.clear();
    for (const auto& entry : sockets_) {
        if (const auto socket = with_sockets ? entry.lock() : nullptr) {
            set.descriptors.push_back(socket->interest());
            set.sockets.push_back(entry);
        }
    }

    set.asleep = timeout > 0s;
    unlock_and_run_jobs();
    const int ready = os().poll(set.descriptors.data(), set.descriptors.size(), timeout);
    if (ready < 0 && ready != -EINTR) std::this_thread::sleep_for(pause_after_fault);
    if (ready > 0 && set.descriptors[0].revents != 0) os().silence(set.bell);
    mutex_.lock();
    set.asleep = false;

    for (std::size_t i = 0; ready > 0 && i < set.sockets.size() && !stopping_; ++i) {
        const pollfd& event = set.descriptors[i + 1];
        if (event.revents == 0) continue;
        if (const auto socket = set.sockets[i].lock()) socket->on_ready(event);
        settle();
    }
}

std::shared_ptr<Stream> Reactor::dial(Addresses addresses, std::unique_ptr<TlsSession> tls,
                                      Stream::Listener& listener) {
    auto socket = std::make_shared<Socket>(*this, for_sockets_, std::move(addresses),
                                           std::move(tls), listener);
    const auto unused = std::find_if(sockets_.begin(), sockets_.end(),
                                     [](const auto& entry) { return entry.expired(); });
    (unused == sockets_.end() ? sockets_.emplace_back() : *unused) = socket;
    return socket;
}

void Reactor::offload(Thread thread, Task work, Task then) {
    auto job = [handle = handle_, slow = std::move(work), next = std::move(then)] {
        std::unique_lock lock{handle->mutex};
        if (handle->reactor == nullptr) return;
        lock.unlock();
        bool had_memory = true;
        try {
            slow();
        } catch (const std::bad_alloc&) {
            had_memory = false;
        }
        lock.lock();
        Reactor* const reactor = handle->reactor;
        if (reactor != nullptr) reactor->run([&] { had_memory ? next() : reactor->recover(); });
    };
    if (thread == Thread::dedicated) return start_thread("redlock-find", std::move(job)).detach();
    if (!helper_) helper_.emplace("redlock-dial");
    helper_->post(make_job(std::move(job)));
}

}  // namespace redlock::detail
