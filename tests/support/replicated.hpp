#pragma once

#include <memory>

#include "support/deployment.hpp"

// The deployments behind `Deployment::start` that have replicas.

namespace redlock::test {

std::unique_ptr<Deployment> start_sentinel(const DeploymentOptions& options);
std::unique_ptr<Deployment> start_cluster(const DeploymentOptions& options);

/// Whether the replica has all that the master has now, and the master knows it.
bool in_step(const Server& master, const Server& replica);

}  // namespace redlock::test
