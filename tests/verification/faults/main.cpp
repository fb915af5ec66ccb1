#include <strings.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <stdexcept>

#include "checker.hpp"
#include "schedule.hpp"
#include "support/eventually.hpp"
#include "support/files.hpp"

namespace redlock::faults {
namespace {

using test::Topology;

constexpr const char* usage =
    "usage: tests/verification/faults/run [--seed N] [--seconds N] [--no-fencing | --unpaused] "
    "[DEPLOYMENT...]\n"
    "A deployment is single, quorum, sentinel or cluster; the default is all four in turn.\n"
    "With --no-fencing the store ignores tokens, and a run passes only if it loses updates.\n"
    "With --unpaused it ignores them too, but options are the defaults, no worker is held up,\n"
    "and no update may be lost.\n";

constexpr std::array all_topologies{Topology::single, Topology::quorum, Topology::sentinel,
                                    Topology::cluster};

struct Settings {
    unsigned seed = std::random_device{}() % 1'000'000;
    std::chrono::seconds length{10};
    Trial trial = Trial::fenced;
    std::vector<Topology> topologies{};
};

unsigned parse_number(const std::string& flag, const std::string& text) {
    if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != text.npos) {
        throw std::invalid_argument{flag + " needs a whole number of up to nine digits"};
    }
    return static_cast<unsigned>(std::stoul(text));
}

Topology parse_topology(const std::string& text) {
    for (const auto topology : all_topologies) {
        if (strcasecmp(text.c_str(), to_string(topology).c_str()) == 0) return topology;
    }
    throw std::invalid_argument{"unknown argument: " + text};
}

Settings parse_settings(const std::vector<std::string>& arguments) {
    Settings settings;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const auto& word = arguments[i];
        const auto number = [&] {
            return parse_number(word, ++i < arguments.size() ? arguments[i] : "");
        };
        if (word == "--seed") {
            settings.seed = number();
        } else if (word == "--seconds") {
            settings.length = std::chrono::seconds{number()};
        } else if (word == "--no-fencing") {
            settings.trial = Trial::unfenced;
        } else if (word == "--unpaused") {
            settings.trial = Trial::unpaused;
        } else {
            settings.topologies.push_back(parse_topology(word));
        }
    }
    if (settings.topologies.empty()) {
        settings.topologies.assign(all_topologies.begin(), all_topologies.end());
    }
    return settings;
}

void make_history(Topology topology, const Settings& settings, const std::string& path) {
    test::write_file(path, "");
    const Recorder history{path};
    test::DeploymentOptions options;
    options.proxied = true;
    const auto deployment = test::Deployment::start(topology, options);
    Crew crew{deployment->urls(), path, settings.seed, settings.trial};

    run_schedule(*deployment, crew, history, settings.seed, settings.length, settings.trial);
    crew.finish();
    if (!test::eventually([&] { return deployment->lock_keys().empty(); }, 2 * test::patience)) {
        for (const auto& key : deployment->lock_keys()) history.add("left", key);
    }
}

void print(const History& history, const Verdict& verdict) {
    std::cout << "  " << history.faults.size() << " faults, " << history.leases.size()
              << " leases, " << verdict.allowed_overlaps << " allowed overlaps\n  "
              << history.writes.size() << " updates, " << verdict.lost_updates << " lost, "
              << history.refusals << " refused as stale\n";
    for (const auto& [worker, samples] : history.usage) {
        const auto& early = samples[samples.size() / 10];
        const auto& late = samples.back();
        std::cout << "  worker " << worker << ", a tenth in and at the end: heap " << early.heap_kib
                  << " and " << late.heap_kib << " KiB, threads " << early.threads << " and "
                  << late.threads << ", descriptors " << early.descriptors << " and "
                  << late.descriptors << '\n';
    }
    for (const auto& violation : verdict.violations) std::cout << "  " << violation << '\n';
}

bool passes(Topology topology, const Settings& settings) {
    const auto name = to_string(topology) + '-' + to_string(settings.trial);
    // Two runs that shared a history would each see the other's leases as overlaps.
    const std::string path = std::filesystem::absolute(name + "-" + std::to_string(settings.seed) +
                                                       "-" + std::to_string(getpid()) + ".history");
    std::cout << name << ", seed " << settings.seed << std::endl;
    try {
        make_history(topology, settings, path);
        const auto history = parse_history(test::read_file(path));
        const auto verdict =
            check(history, worker_count, std::chrono::microseconds{lease_length}.count());
        print(history, verdict);
        if (verdict.violations.empty() &&
            (verdict.lost_updates > 0) == (settings.trial == Trial::unfenced)) {
            std::filesystem::remove(path);
            std::cout << "  passed\n";
            return true;
        }
    } catch (const std::exception& error) {
        std::cout << "  " << error.what() << '\n';
    }
    std::cout << "  FAILED; the history is in " << path << '\n';
    return false;
}

}  // namespace
}  // namespace redlock::faults

int main(int argc, char** argv) {
    using namespace redlock::faults;
    try {
        const auto settings = parse_settings({argv + 1, argv + argc});
        bool passed = true;
        for (const auto topology : settings.topologies) passed &= passes(topology, settings);
        return passed ? 0 : 1;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n' << usage;
        return 2;
    }
}
