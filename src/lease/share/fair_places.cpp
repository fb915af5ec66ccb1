#include "lease/share/fair_places.hpp"

#include "lease/protocol/timing.hpp"

namespace redlock::detail {
namespace {

/// Keeps a script to a few milliseconds, which is all that other names then wait, unless a refresh
/// would then take so many round trips that places lapse.
constexpr std::size_t batch_size(std::size_t places) {
    return std::clamp<std::size_t>(places / 32, 300, 2000);
}

}  // namespace

FairPlaces::FairPlaces(Session& session, SpecPtr spec, Settling& queue, std::uint64_t queue_id)
    : session_{session}, spec_{std::move(spec)}, queue_{queue}, queue_id_{queue_id} {}

void FairPlaces::remove(std::uint64_t place, bool leave) {
    places_.erase(place);
    if (leave) leaving_.push_back(id_of(place));
}

QueueEntry* FairPlaces::entry_at(std::uint64_t place) const {
    const auto found = places_.find(place);
    return found == places_.end() ? nullptr : found->second.entry;
}

void FairPlaces::start_refresh() {
    if (refreshed_up_to_ == UINT64_MAX) refreshed_up_to_ = 0;
    send();
}

void FairPlaces::send() {
    if (sending_) return;
    const std::size_t places_at_once = batch_size(places_.size());
    ScriptRequests::Waiters staying;
    const auto name_places = [&](std::uint64_t& cursor, std::uint64_t last) {
        const std::size_t most = staying.size() + places_at_once;
        auto next = places_.upper_bound(cursor);
        for (; next != places_.end() && next->first <= last && staying.size() < most; ++next) {
            cursor = next->first;
            // Naming a place whose attempt is on its way could make it anew after the grant.
            if (!next->second.asking) staying.push_back(id_of(cursor));
        }
        return staying.size() < most;
    };
    if (name_places(refreshed_up_to_, taken_up_to_)) refreshed_up_to_ = UINT64_MAX;
    name_places(taken_up_to_, UINT64_MAX);
    if (places_.size() > 1) timer_.set_by(session_.now() + refresh_interval);

    const auto batch = leaving_.end() - static_cast<int>(std::min(leaving_.size(), places_at_once));
    const ScriptRequests::Waiters leaving{batch, leaving_.end()};
    leaving_.erase(batch, leaving_.end());
    if (staying.empty() && leaving.empty()) return;

    sending_ = true;
    ++session_.releases.count;
    // After a failure the next refresh takes the places, and those to be left expire.
    const auto on_reply = [self = shared_from_this(), this](const Outcome& outcome) {
        sending_ = false;
        send();
        session_.releases.one_ended();
        const std::optional<Place> head = place_of(session_.identity, outcome.reply.text);
        if (!head || head->queue != queue_id_ || places_.empty()) return;
        head_ = head->number;
        session_.runtime().mark(queue_);
    };
    session_.deployment.route(0).send(session_.requests(*spec_).places(staying, leaving), on_reply);
}

}  // namespace redlock::detail
