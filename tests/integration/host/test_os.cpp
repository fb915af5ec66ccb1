#include "test_os.hpp"

#include <cerrno>
#include <thread>

#include "faults.hpp"

namespace redlock::test {
namespace {

constexpr detail::Duration stall_length = 2500ms;

std::size_t perhaps_fewer(std::size_t size) {
    return strikes(Fault::short_count) ? std::min<std::size_t>((size + 1) / 2, 3) : size;
}

}  // namespace

TestOs& TestOs::get() {
    static auto* const instance = new TestOs;  // It must outlive every thread.
    return *instance;
}

void TestOs::set_name(const std::string& name, std::vector<detail::Endpoint> answers) {
    const std::lock_guard lock{mutex_};
    names_[name].answers = std::move(answers);
}

void TestOs::set_lookup_time(const std::string& name, detail::Duration time) {
    const std::lock_guard lock{mutex_};
    names_[name].lookup_time = time;
    names_changed_.notify_all();
}

std::size_t TestOs::lookups_of(const std::string& name) {
    const std::lock_guard lock{mutex_};
    return names_[name].lookups;
}

void TestOs::forget_names() {
    const std::lock_guard lock{mutex_};
    for (auto& [name, entry] : names_) entry = {};
    names_changed_.notify_all();
}

const char* TestOs::look_up(const detail::Endpoint& endpoint, detail::Addresses& found) {
    if (trouble(EIO, 0, 0) < 0) return "Temporary failure in name resolution";
    std::unique_lock lock{mutex_};
    Name& name = names_[endpoint.host];
    const std::size_t turn = name.lookups++;
    const detail::Duration time = name.lookup_time;
    names_changed_.wait_for(lock, time, [&] { return name.lookup_time != time; });
    if (name.answers.empty()) return "Name or service not known";
    found = real_.parse_address(name.answers[turn % name.answers.size()]);
    return nullptr;
}

std::size_t TestOs::descriptors() {
    const std::lock_guard lock{mutex_};
    return descriptors_.size();
}

int TestOs::note_opened(int descriptor) {
    if (descriptor < 0 || !Exposure::of_this_thread()) return descriptor;
    const Exposure sheltered{false};
    const std::lock_guard lock{mutex_};
    descriptors_.insert(descriptor);
    return descriptor;
}

void TestOs::note_closed(int descriptor) {
    const std::lock_guard lock{mutex_};
    descriptors_.erase(descriptor);
}

int TestOs::trouble(int error, int no_buffers, int try_again) noexcept {
    if (strikes(Fault::stall)) {
        // The clock skips most of it. The real pauses let other threads act before and after.
        const detail::Uninterruptible whole;
        std::this_thread::sleep_for(2ms);
        time_skipped_.fetch_add(stall_length.count(), std::memory_order_relaxed);
        std::this_thread::sleep_for(2ms);
    }
    if (error != 0 && strikes(Fault::error)) return -error;
    if (no_buffers != 0 && strikes(Fault::no_buffers)) return -no_buffers;
    return try_again != 0 && strikes(Fault::try_again) ? -try_again : 0;
}

detail::Time TestOs::now() noexcept {
    return real_.now() + detail::Duration{time_skipped_.load(std::memory_order_relaxed)};
}

int TestOs::random(std::uint64_t& value) noexcept {
    const int error = trouble(EIO, 0, 0);
    return error < 0 ? error : real_.random(value);
}

int TestOs::open_socket(const detail::Address& address) noexcept {
    const int error = trouble(EMFILE, ENOBUFS, 0);
    return error < 0 ? error : note_opened(real_.open_socket(address));
}

int TestOs::connect(int socket, const detail::Address& address) noexcept {
    const int error = trouble(ENETUNREACH, EADDRNOTAVAIL, EINTR);
    return error < 0 ? error : real_.connect(socket, address);
}

int TestOs::connect_result(int socket) noexcept {
    const int error = trouble(ECONNREFUSED, ENOBUFS, 0);
    return error < 0 ? error : real_.connect_result(socket);
}

std::ptrdiff_t TestOs::send(int socket, const char* data, std::size_t size) noexcept {
    if (const int error = next_send_error_.exchange(0, std::memory_order_relaxed)) return -error;
    const int error = trouble(EPIPE, ENOBUFS, EAGAIN);
    return error < 0 ? error : real_.send(socket, data, perhaps_fewer(size));
}

std::ptrdiff_t TestOs::receive(int socket, char* data, std::size_t size) noexcept {
    const int error = trouble(ECONNRESET, ENOMEM, EINTR);
    return error < 0 ? error : real_.receive(socket, data, perhaps_fewer(size));
}

void TestOs::close_socket(int socket) noexcept {
    trouble(0, 0, 0);
    note_closed(socket);
    real_.close_socket(socket);
}

int TestOs::poll(pollfd* descriptors, std::size_t count, detail::Duration timeout) noexcept {
    const detail::Time start = now();
    if (const int error = trouble(0, ENOMEM, EINTR); error < 0) return error;
    if (timeout != detail::Duration::max()) {
        timeout = std::max(timeout - (now() - start), detail::Duration{0});
    }
    return real_.poll(descriptors, count, timeout);
}

int TestOs::open_bell(Bell& bell) noexcept {
    const int error = trouble(EMFILE, ENOMEM, 0);
    return error < 0 ? error : note_opened(real_.open_bell(bell));
}

int TestOs::ring(Bell bell) noexcept {
    const int error = trouble(0, 0, EINTR);
    return error < 0 ? error : real_.ring(bell);
}

int TestOs::silence(Bell bell) noexcept {
    const int error = trouble(0, 0, EINTR);
    return error < 0 ? error : real_.silence(bell);
}

void TestOs::close_bell(Bell bell) noexcept {
    note_closed(bell.heard);
    real_.close_bell(bell);
}

int TestOs::start_thread(const char* name, std::function<void()> body, detail::OsThread& thread) {
    if (!Exposure::of_this_thread()) return real_.start_thread(name, std::move(body), thread);
    if (const int error = trouble(EAGAIN, 0, 0); error < 0) return error;
    const auto count_down = [](std::atomic<int>* threads) { --*threads; };
    ++threads_;
    const std::shared_ptr<std::atomic<int>> counted{&threads_, count_down};
    auto exposed_body = [counted, run = std::move(body)]() mutable {
        const Exposure exposed{true};
        std::exchange(run, nullptr)();
    };
    return real_.start_thread(name, std::move(exposed_body), thread);
}

}  // namespace redlock::test
