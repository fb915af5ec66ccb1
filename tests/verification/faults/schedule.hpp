#pragma once

#include <chrono>

#include "crew.hpp"
#include "support/deployment.hpp"
#include "workload.hpp"

namespace redlock::faults {

/// Makes and records faults until the time is up, but every kind at least once. One worker fault
/// and one server or network fault may be under way together. All are healed on return.
/// The seed fixes their order, targets and lengths, though not how the processes interleave.
void run_schedule(test::Deployment& deployment, Crew& crew, const Recorder& history, unsigned seed,
                  std::chrono::seconds length, Trial trial);

}  // namespace redlock::faults
