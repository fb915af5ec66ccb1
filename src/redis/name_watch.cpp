#include "redis/name_watch.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

/// How long a name is taken to rotate, after the last sign that it does.
constexpr Duration rotation_memory = 1min;

}  // namespace

void AddressRule::on_connected(Address address, std::string server, Time now) {
    if (now < left_at_ + rotation_memory) {
        rotates_until_ = server == server_ ? now + rotation_memory : Time::min();
    }
    address_ = std::move(address);
    server_ = std::move(server);
    equal_answers_ = 0;
    absent_since_ = never;
    left_at_ = Time::min();
}

bool AddressRule::should_leave(Addresses answer, Time now) {
    if (std::find(answer.begin(), answer.end(), address_) != answer.end()) {
        equal_answers_ = 0;
        absent_since_ = never;
        return false;
    }
    std::sort(answer.begin(), answer.end());
    equal_answers_ = answer == last_answer_ ? equal_answers_ + 1 : 1;
    last_answer_ = std::move(answer);
    absent_since_ = std::min(absent_since_, now);

    const bool rotates = now < rotates_until_;
    if (rotates) rotates_until_ = now + rotation_memory;
    const bool settled = !rotates && equal_answers_ >= settled_answers;
    if (!settled && now < absent_since_ + longest_absence) return false;
    left_at_ = now;
    return true;
}

NameWatch::NameWatch(Runtime& runtime, Task on_moved)
    : runtime_{runtime},
      on_moved_{std::move(on_moved)},
      timer_{Timer::calling<&NameWatch::look_up>(runtime, this)} {}

void NameWatch::start(const Endpoint& endpoint, Address address, std::string server) {
    endpoint_ = std::make_shared<Endpoint>(endpoint);
    rule_.on_connected(std::move(address), std::move(server), runtime_.now());
    timer_.set(runtime_.now() + rule_.interval());
}

void NameWatch::stop() {
    endpoint_.reset();
    timer_.cancel();
}

void NameWatch::look_up() {
    runtime_.look_up(
        Endpoint{*endpoint_}, [this, wanted = std::weak_ptr{endpoint_}](const Lookup& found) {
            // Report the answer as wanted even so, or the resolver would keep it for a later
            // connection.
            if (wanted.expired()) return true;
            // A resolver that is down says nothing about the server.
            if (!found.failure && rule_.should_leave(found.addresses, runtime_.now())) {
                on_moved_();
            } else {
                timer_.set(runtime_.now() + rule_.interval());
            }
            return true;
        });
}

}  // namespace redlock::detail
