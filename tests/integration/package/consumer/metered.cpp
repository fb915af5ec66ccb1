#include <cstdlib>
#include <memory>

#include <prometheus/registry.h>

#include <redlock/prometheus.hpp>
#include <redlock/redlock.hpp>

// Succeeds if taking a lock on REDLOCK_URL shows in the registry.
int main() {
    const char* url = std::getenv("REDLOCK_URL");
    if (url == nullptr) return 1;
    const auto registry = std::make_shared<prometheus::Registry>();
    redlock::ClientOptions options;
    options.observer = redlock::prometheus_observer(registry);
    redlock::Client{url, options}.mutex("package").acquire().check();

    for (const auto& family : registry->Collect()) {
        if (family.name != "redis_lock_wait_seconds") continue;
        for (const auto& metric : family.metric) {
            if (metric.histogram.sample_count == 1) return 0;
        }
    }
    return 2;
}
