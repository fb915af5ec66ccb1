#include "nesting.hpp"

#include <algorithm>
#include <cstdlib>

#include <redlock/error.hpp>

#include "text.hpp"

namespace redlock::cli {
namespace {

/// Whether this run can get the lock while the enclosing runs keep `outer_weight` of it.
bool fits_beside(std::size_t outer_weight, const LockInfo& lock, const RunOptions& options) {
    // A new reader queues behind a waiting writer, which waits for the enclosing reader.
    if (options.shared) return lock.kind == LockKind::readers && lock.waiters.empty();
    return options.permits && lock.kind == LockKind::semaphore &&
           (options.is_paused() || outer_weight + options.weight <= *options.permits);
}

}  // namespace

void announce_to_inner_runs(const RunOptions& options) {
    std::vector<std::string> labels = options.outer_runs;
    labels.push_back(process_label());
    setenv("REDLOCK_HOLDERS", joined(labels, " ").c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
}

void refuse_to_wait_for_outer_run(const Arguments& arguments, const Client& client) {
    const std::vector<std::string>& outer_runs = arguments.run.outer_runs;
    if (outer_runs.empty()) return;
    LockInfo lock;
    try {
        lock = client.inspect(arguments.name);
    } catch (const Error&) {
        return;  // The acquire waits out an outage, or reports what is wrong.
    }
    std::string outer;
    std::size_t weight = 0;
    for (const HolderInfo& holder : lock.holders) {
        if (std::count(outer_runs.begin(), outer_runs.end(), holder.label) == 0) continue;
        outer = holder.label;
        weight += holder.weight;
    }
    if (outer.empty() || fits_beside(weight, lock, arguments.run)) return;
    throw Error{Errc::invalid_argument,
                "this run would wait for its own parent: it was started under the redlock run " +
                    outer + ", which holds \"" + arguments.name +
                    "\". Drop one of the two, or give them different locks"};
}

}  // namespace redlock::cli
