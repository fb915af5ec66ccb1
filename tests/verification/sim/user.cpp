#include "verification/sim/user.hpp"

#include "locks/kinds.hpp"

namespace redlock::sim {
namespace {

const char* name_of(ReleaseStatus status) {
    if (status == ReleaseStatus::released) return "released";
    return status == ReleaseStatus::lost ? "lost" : "unknown";
}

bool is_hot(const Plan& plan) {
    return plan.theme == Plan::Theme::passing || plan.theme == Plan::Theme::pool;
}

}  // namespace

void User::Call::finish(LeasePtr lease, std::optional<Failure> failure) {
    if (!lease && found_job_done) user_.checker_.on_found_done(user_.name_);
    lease ? user_.on_granted(want, std::move(lease)) : user_.on_refused(failure);
}

bool User::Call::nudge() {
    if (blocking_) user_.process_.after(user_.world_.up_to(400us), [this] { claim_turn(); });
    return blocking_;
}

User::User(World& world, const Plan& plan, Checker& checker, Process& process, std::string name,
           std::vector<Want> wants, StartSuccessor start_successor)
    : world_{world},
      plan_{plan},
      checker_{checker},
      process_{process},
      name_{std::move(name)},
      wants_{std::move(wants)},
      start_successor_{std::move(start_successor)},
      calls_left_{bequest_ ? 1 : 2 + world.below(is_hot(plan) ? 4 : 2)} {}

void User::start() {
    process_.run([this] { bequest_ ? ask() : rest(); });
}

void User::rest() {
    done_ = calls_left_ == 0;
    if (done_) return;
    const bool at_once = !world_.one_in(is_hot(plan_) ? 4 : 2);
    Duration pause = world_.up_to(at_once ? plan_.weather.latency : plan_.lease);
    if (calls_left_ == 1) pause = std::max(pause, plan_.weather.clears_at - world_.now());
    process_.after(pause, [this] { ask(); });
}

void User::ask() {
    const bool last = --calls_left_ == 0;
    const Want& want = wants_[world_.below(wants_.size())];
    const Duration wait =
        last ? Duration::max() : world_.pick({0ns, world_.up_to(2 * plan_.lease), Duration::max()});
    world_.note(name_, " asks for ", want.label, ", waiting ",
                wait == Duration::max() ? "for ever" : describe(wait));
    Call& call = calls_.emplace_back(*this, want, wait, world_.one_in(2));
    if ((!last || (bequest_ && !bequest_->sure)) && world_.one_in(6)) {
        const Duration patience = world_.one_in(2) ? 6 * plan_.weather.latency : plan_.lease;
        process_.after(world_.up_to(patience), [&call] {
            call.cancel({Errc::cancelled, "cancelled"});
        });
    }
    call.start();
}

void User::on_refused(const std::optional<Failure>& failure) {
    const std::string why = failure ? failure->message : "busy";
    world_.note(name_, " is refused: ", why);
    end_succession();
    if (calls_left_ == 0 && !bequest_)
        world_.fail("progress: ", name_, "'s last call ended with: ", why);
    const bool lost_before_downgrade = bequest_ && failure && failure->code == Errc::lost;
    if (failure && failure->code != Errc::cancelled && !lost_before_downgrade &&
        (failure->fatal() || all_is_well())) {
        world_.fail("needless error: ", name_, " got: ", why);
    }
    rest();
}

void User::on_granted(const Want& want, LeasePtr lease) {
    if (want.on_crash && !bequest_ && (plan_.drops_runs || world_.one_in(8))) {
        world_.note(name_, " drops the grant of ", want.label);
        process_.after(world_.up_to(plan_.lease), [this, lease] {
            process_.engine().holds.release(*lease, nullptr);
            rest();
        });
        return;
    }
    world_.note(name_, " HOLDS ", want.label, " with token ", lease->token, " and seat ",
                lease->seat, " for ", describe(lease->deadline() - process_.now()));
    Holding& holding = checker_.on_granted({name_, process_, want, std::move(lease)});
    end_succession();
    holding.lease->on_lost([this, &holding] {
        world_.note(name_, " is told of its loss");
        ++holding.loss_callbacks;
    });
    if (want.on_crash) return begin_run(holding);
    stay(holding);
}

void User::begin_run(Holding& holding) {
    holding.lease->set_level(1);
    if (holding.want.on_crash == OnCrash::retry) return stay(holding);
    holding.lease->holds.front()->confirm(
        [this, &holding, since = world_.now()](bool held, const auto&) {
            if (held) checker_.on_job_done(holding.want, holding.lease->seat, since);
            stay(holding);
        });
}

void User::stay(Holding& holding) {
    // Permits run out only if several are held at once.
    const bool crowds = plan_.crowds_permits();
    const bool lingers = calls_left_ > 0 && (crowds || world_.one_in(is_hot(plan_) ? 8 : 3));
    const Duration duration = world_.up_to(lingers ? 2 * plan_.lease : plan_.weather.latency);
    process_.after(duration, [this, &holding] { work(holding); });
}

void User::work(Holding& holding) {
    LeaseState& lease = *holding.lease;
    if (is_recursive(*lease.spec) && lease.set_level(2))
        process_.engine().holds.publish_level(lease);
    if (holding.want.next && holding.valid() && !world_.one_in(3)) return bequeath(holding);
    calls_left_ > 0 && world_.one_in(6) ? extend(holding) : release(holding);
}

void User::extend(Holding& holding) {
    const Duration duration = 1ms + world_.up_to(restart_guard - 1ms);
    world_.note(name_, " extends by ", describe(duration));
    const auto on_result = [this, &holding, duration, promised = process_.now() + duration](
                               bool extended, const std::optional<Failure>&) {
        world_.note(name_, extended ? " has extended" : " could not extend");
        if (extended && holding.lease->deadline() < promised) {
            world_.fail("extension: ", name_, "'s lease ends too soon");
        }
        process_.after(world_.up_to(duration), [this, &holding] { release(holding); });
    };
    process_.engine().holds.extend(*holding.lease, duration, on_result);
}

void User::bequeath(Holding& holding) {
    const LeasePtr lease = holding.lease;
    Want next = *holding.want.next;
    const bool downgrades = next.share != holding.want.share;
    const std::size_t rivals = downgrades ? 1 : 1 + world_.below(3);
    const bool sure = all_is_well() && renews_without_end(lease->spec->options) &&
                      (rivals == 1 || plan_.servers == 1) && !world_.one_in(4);
    next.label += " from " + name_;
    next.predecessors.clear();
    next.bequest = std::make_shared<Bequest>(Bequest{lease->token, sure, rivals});
    if (downgrades) next.bequest->writer = lease->holds.front()->record();
    for (std::size_t i = 0; i < next.specs.size(); ++i) {
        const OwnerRecord& record = *lease->holds[i]->record();
        Predecessor predecessor{*world_.predecessors.insert(record.id()).first};
        if (!downgrades) predecessor.takes_back = record.spec()->options.lease;
        if (record.seat() != Owner::no_seat) predecessor.seat = record.seat();
        next.predecessors.push_back(std::move(predecessor));
    }
    world_.note(name_, downgrades ? " DOWNGRADES" : " TRANSFERS");
    checker_.on_releasing(holding);
    process_.engine().holds.leave_for_takeover(*lease);
    for (std::size_t i = 0; i < rivals; ++i)
        start_successor_(downgrades ? &process_ : nullptr, next);
    rest();
}

void User::end_succession() {
    if (!bequest_) return;
    if (--bequest_->calls_left == 0 && bequest_->sure && !bequest_->taken) {
        world_.fail("succession: ", name_, " and its rivals all failed");
    }
    if (bequest_->writer) bequest_->writer->release(true, process_.now() + plan_.lease, nullptr);
}

void User::release(Holding& holding) {
    const LeasePtr lease = holding.lease;
    const bool held = holding.valid();
    const Want& want = holding.want;
    lease->undone = want.on_crash && world_.one_in(3);
    const LockOptions& options = lease->spec->options;
    const bool must_last = (all_is_well() || plan_.only_restarts) && renews_without_end(options);
    if (!held && must_last) {
        world_.fail("needless loss: ", name_, "'s lease was not renewed");
    }
    world_.note(name_, lease->undone ? " ABANDONS" : " RELEASES");
    if (lease->undone) checker_.on_abandoning(holding);
    lease->silence();
    checker_.on_releasing(holding);
    const bool waits = !world_.one_in(4);
    const auto on_released = [this, held, must_last, &want, waits, lease,
                              since = world_.now()](auto status) {
        world_.note(name_, "'s release ends as ", name_of(status));
        if (!held && status != ReleaseStatus::lost)
            world_.fail("release: ", name_, " missed a loss");
        if (must_last && status == ReleaseStatus::lost) {
            world_.fail("needless loss: ", name_, "'s release found no hold");
        }
        if (want.on_crash && !lease->undone && status == ReleaseStatus::released) {
            checker_.on_job_done(want, lease->seat, since);
        }
        if (waits) rest();
    };
    if (waits) return process_.engine().holds.release(*lease, on_released);
    process_.engine().holds.release_in_background(*lease, on_released);
    rest();
}

}  // namespace redlock::sim
