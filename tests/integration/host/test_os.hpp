#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "io/os.hpp"

namespace redlock::test {

using namespace std::chrono_literals;

/// The real system, with the planned fault and with host names that the test makes up. No name
/// ever reaches a real resolver. Thread-safe.
class TestOs final : public detail::Os {
public:
    /// Puts it in the system's place on first use.
    static TestOs& get();

    /// Lookups of `name` give these numeric endpoints in turn, one each.
    void set_name(const std::string& name, std::vector<detail::Endpoint> answers);
    /// Each lookup of `name` takes this long, or until the next such call.
    void set_lookup_time(const std::string& name, detail::Duration time);
    /// How many have begun.
    std::size_t lookups_of(const std::string& name);
    /// Ends the lookups under way too.
    void forget_names();

    /// On any thread.
    void fail_next_send(int error) { next_send_error_ = error; }
    bool send_has_failed() const { return next_send_error_ == 0; }

    /// What exposed threads have started and opened, and is still there.
    int threads() const { return threads_; }
    std::size_t descriptors();

    detail::Time now() noexcept override;
    detail::Millis wall_clock() noexcept override { return real_.wall_clock(); }
    int random(std::uint64_t& value) noexcept override;
    detail::Addresses parse_address(const detail::Endpoint& endpoint) override {
        return real_.parse_address(endpoint);
    }
    const char* look_up(const detail::Endpoint& endpoint, detail::Addresses& found) override;
    int open_socket(const detail::Address& address) noexcept override;
    int connect(int socket, const detail::Address& address) noexcept override;
    int connect_result(int socket) noexcept override;
    std::ptrdiff_t send(int socket, const char* data, std::size_t size) noexcept override;
    std::ptrdiff_t receive(int socket, char* data, std::size_t size) noexcept override;
    void close_socket(int socket) noexcept override;
    int poll(pollfd* descriptors, std::size_t count, detail::Duration timeout) noexcept override;
    int open_bell(Bell& bell) noexcept override;
    int ring(Bell bell) noexcept override;
    int silence(Bell bell) noexcept override;
    void close_bell(Bell bell) noexcept override;
    int start_thread(const char* name, std::function<void()> body,
                     detail::OsThread& thread) override;

private:
    struct Name {
        std::vector<detail::Endpoint> answers;
        detail::Duration lookup_time{};
        std::size_t lookups = 0;
    };

    TestOs() { detail::replace_os(*this); }

    /// Takes a call's `errno` value for each fault, or zero. Returns minus the one that strikes.
    int trouble(int error, int no_buffers, int try_again) noexcept;
    int note_opened(int descriptor);
    void note_closed(int descriptor);

    Os& real_ = detail::os();
    std::atomic<detail::Duration::rep> time_skipped_{0};
    std::atomic<int> next_send_error_{0};
    std::atomic<int> threads_{0};
    std::mutex mutex_;
    std::condition_variable names_changed_;
    std::map<std::string, Name> names_;
    std::set<int> descriptors_;
};

}  // namespace redlock::test
