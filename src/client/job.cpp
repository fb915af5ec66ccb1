// A job is done only if a caller was given its run. So a grant is a plain lease, and the run begins
// at the moment when the lease is handed to the caller's code.

#include <exception>

#include <redlock/with_lock.hpp>

#include "client/access.hpp"

namespace redlock {
namespace detail {
namespace {

LeaseState& state_of_run(const Acquirable& job, const Lease& run) {
    const LockSpec& spec = *Access::target(job).specs.front();
    const LeasePtr& state = Access::state(run);
    if (!state || state->spec->kind != spec.kind || state->spec->key != spec.key) {
        throw Error{Errc::invalid_argument, "the lease is not a run of " + quote(spec.name())};
    }
    return *state;
}

/// Whether the servers must now be told that the run has begun, so that they remember a crash.
bool note_beginning(const Lease& lease) noexcept {
    LeaseState* const run = Access::state(lease).get();
    if (run == nullptr || !run->spec->is_job()) return false;
    run->exceptions = std::uncaught_exceptions();
    if (run->level() > 0) return false;
    // A caller who finds the lease lost does not start the work.
    if (!run->held(BootClock::now())) return false;
    run->set_level(1);
    return run->spec->settings->crash_counts;
}

void tell_of_beginning(LeaseState& run, const Hold::Confirmed& done) {
    if (run.held(BootClock::now())) return run.holds.front()->confirm(done);
    if (done) done(false, std::nullopt);
}

/// The caller may exit next, which would end the retries of a release that decides the job.
void see_recorded(const Target& job, ReleaseStatus status) {
    Core& core = *job.core;
    if (status != ReleaseStatus::unknown || core.drain(core.options().outage_timeout)) return;
    Event event{EventType::warning, std::string{job.specs.front()->name()}};
    event.message = "job " + quote(event.name) +
                    ": Redis has not recorded the end of its run, so OnCrash may decide it";
    core.notifier().report(std::move(event));
}

}  // namespace

void begin_run(const Lease& lease) noexcept {
    if (!note_beginning(lease) || Access::core(lease)->inherited()) return;
    Access::core(lease)->reactor().run_and_send(
        [&] { tell_of_beginning(*Access::state(lease), nullptr); });
}

// The mark may be set although Redis does not confirm it, so only the loss of the lease is a reason
// to keep the run from the caller.
void begin_run_and_wait(const Lease& lease) {
    if (!note_beginning(lease)) return;
    LeaseState& run = *Access::state(lease);
    const bool answered = Access::core(lease)->try_await(
        [&](auto wake) { tell_of_beginning(run, [wake](bool, const auto&) { wake(); }); });
    if (answered && lease.held()) return;
    run.undone = true;
    if (!answered) throw std::bad_alloc{};
    about(*run.spec, {Errc::unavailable, "its lease was lost before the run could begin"}).raise();
}

ReleaseStatus JobLock::abandon(Lease& run) const {
    if (Access::state(run)) state_of_run(*this, run).undone = true;
    return run.release();
}

JobOutcome JobLock::run(Timeout wait, const Callback<const Lease&>& work) const {
    if (!work) throw Error{Errc::invalid_argument, "a job's run needs a function"};
    bool done = false;
    Lease lease = acquire_run(Access::target(*this), wait.value(), done);
    if (!Access::state(lease)) return done ? JobOutcome::done : JobOutcome::running;
    try {
        lease.check();
        work(lease);
    } catch (...) {
        see_recorded(Access::target(*this), abandon(lease));
        throw;
    }
    release_or_throw(lease);
    see_recorded(Access::target(*this), lease.release());
    return JobOutcome::ran;
}

}  // namespace detail

std::chrono::system_clock::time_point OncePerPeriod::period_of(const Lease& run) const {
    const detail::LeaseState& state = detail::state_of_run(*this, run);
    return std::chrono::system_clock::time_point{state.seat * state.spec->settings->period};
}

}  // namespace redlock
