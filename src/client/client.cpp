#include <algorithm>

#include "client/access.hpp"
#include "client/targets.hpp"
#include "client/url.hpp"
#include "client/validation.hpp"
#include "locks/kinds.hpp"

namespace redlock {

using namespace detail;

namespace {

ClientOptions settled_options(const std::vector<std::string>& urls, const ClientOptions& given) {
    ClientOptions options = with_settings_of(urls, given);
    check_options(options);
    return options;
}

}  // namespace

Client::Client(std::string_view url, const ClientOptions& options)
    : core_{Core::make(settled_options({std::string{url}}, options), {parse_url(url, options)},
                       false)} {}

Client Client::quorum(const std::vector<std::string>& urls, const ClientOptions& options) {
    return Client{Core::make(settled_options(urls, options), parse_quorum(urls, options), true)};
}

Mutex Client::mutex(std::string_view name, const LockOptions& options) const {
    return Access::make<Mutex>(handle_for(core_, mutex_spec(options), name));
}

RecursiveMutex Client::recursive_mutex(std::string_view name, const LockOptions& options) const {
    return Access::make<RecursiveMutex>(handle_for(core_, recursive_spec(options), name));
}

SharedMutex Client::shared_mutex(std::string_view name, const LockOptions& options) const {
    return Access::make<SharedMutex>(
        handle_for(core_, writer_spec(options), name),
        Access::make<Mutex>(handle_for(core_, reader_spec(options), name)));
}

MultiMutex Client::multi_mutex(const std::vector<std::string>& names,
                               const LockOptions& options) const {
    return Access::make<MultiMutex>(handle_for_all(core_, options, names));
}

Semaphore Client::semaphore(std::string_view name, std::size_t permits,
                            const LockOptions& options) const {
    check_permits(permits, options);
    const bool lone_voter = core_->quorum_size() == 1;
    return Access::make<Semaphore>(
        handle_for(core_, permit_spec(options, permits, lone_voter), name));
}

Acquirable Semaphore::weighted(std::size_t weight) const {
    const Target& target = Access::target(*this);
    const LockSpec& spec = *target.specs.front();
    check_weight(weight, spec, *target.core);
    return Access::make<Acquirable>(Access::handle(
        {target.core, {std::make_shared<const LockSpec>(weighted_spec(spec, weight))}}));
}

StripedMutex Client::striped_mutex(std::string_view name, std::size_t stripes,
                                   const LockOptions& options) const {
    check_count("the number of stripes", stripes, most_shares);
    auto striped =
        Access::make<StripedMutex>(handle_for(core_, mutex_spec(options), name), stripes);
    static_cast<void>(striped.stripe(stripes - 1));  // Checks the longest of its names.
    return striped;
}

OncePerPeriod Client::once_per_period(std::string_view name, std::chrono::milliseconds period,
                                      OnCrash on_crash, const LockOptions& options) const {
    check_period(period);
    return Access::make<OncePerPeriod>(
        handle_for(core_, period_spec(options, period, on_crash), name));
}

OnceFor Client::once_for(std::string_view name, std::chrono::milliseconds memory, OnCrash on_crash,
                         const LockOptions& options) const {
    check_memory(memory);
    return Access::make<OnceFor>(handle_for(core_, once_spec(options, memory, on_crash), name));
}

void Client::close() const noexcept {
    const std::shared_ptr<Core> core = core_;  // A cancelled call may destroy this object.
    core->close();
}

}  // namespace redlock
