// Serve lock metrics to Prometheus. Given an address such as 127.0.0.1:9464, it works and serves
// until it is stopped. Without one, it does a little work and prints the metrics.

#include <chrono>
#include <iostream>
#include <memory>
#include <mutex>
#include <thread>

#include <prometheus/exposer.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <redlock/prometheus.hpp>

#include "example.hpp"

using namespace std::chrono_literals;

namespace {

void log_trouble(const redlock::Event& event) {
    if (event.type == redlock::EventType::lost || event.type == redlock::EventType::warning) {
        std::cerr << event.message << '\n';
    }
}

void sell_one(const redlock::Client& client, unsigned item) {
    redlock::LockOptions options;
    options.group = "stock";  // The label. Lock names are too many to be labels.
    auto stock = client.mutex("sku:" + std::to_string(item), options);
    const std::lock_guard guard{stock};
    std::this_thread::sleep_for(20ms);
}

}  // namespace

int main(int argc, char** argv) try {
    const auto registry = std::make_shared<prometheus::Registry>();
    redlock::ClientOptions options;
    options.observer = redlock::prometheus_observer(registry, log_trouble);

    if (argc > 1) {
        prometheus::Exposer exposer{argv[1]};
        exposer.RegisterCollectable(registry);
        std::cout << "serving /metrics on port " << exposer.GetListeningPorts().front()
                  << std::endl;
        const auto client = example::connect(options);
        for (unsigned sale = 0;; ++sale) sell_one(client, sale % 100);
    }

    {
        const auto client = example::connect(options);
        for (unsigned item = 0; item < 10; ++item) sell_one(client, item);
    }  // Destroying the client delivers its last events.
    prometheus::TextSerializer{}.Serialize(std::cout, registry->Collect());
} catch (const std::exception& error) {
    return example::report(error);
}
