#include "crew.hpp"

#include <filesystem>

#include "support/eventually.hpp"
#include "support/files.hpp"

namespace redlock::faults {
namespace {

// Server faults go on meanwhile, and each of them may use up the usual patience.
constexpr auto long_patience = 3 * test::patience;

}  // namespace

Crew::Crew(std::vector<std::string> urls, std::string history_path, unsigned seed, Trial trial)
    : urls_{std::move(urls)},
      history_path_{std::move(history_path)},
      history_{history_path_},
      next_seed_{seed * 1'000},
      trial_{trial} {
    for (int number = 0; number < worker_count; ++number) start(number);
}

void Crew::start(int number) {
    const std::string program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("faults_worker");
    std::vector<std::string> command{
        program,       std::to_string(number), std::to_string(next_seed_++),
        history_path_, store_.socket_path(),   to_string(trial_)};
    command.insert(command.end(), urls_.begin(), urls_.end());
    // Whatever it prints, such as a sanitizer's report, lands in the history and fails the run.
    test::ProcessOptions options;
    options.output_file = history_path_;
    workers_.at(static_cast<size_t>(number)).emplace(command, options);
}

void Crew::replace(int number) {
    if (!worker(number).running()) history_.add("worker", number, "ended by itself");
    start(number);
}

std::optional<int> Crew::stopped_worker() {
    for (int number = 0; number < worker_count; ++number) {
        const auto path = "/proc/" + std::to_string(worker(number).pid()) + "/status";
        if (test::read_file(path).find("(stopped)") != std::string::npos) return number;
    }
    return std::nullopt;
}

long long Crew::value(const std::string& name) const {
    return store_.command({"HINCRBY", name, "value", "0"}).integer;
}

void Crew::overtake_a_holder() {
    store_.command({"SET", pause_key, ""});
    test::wait_for(
        "a worker to get a lock", [&] { return stopped_worker().has_value(); }, long_patience);
    for (const std::string name : lock_names) {
        const auto before = value(name);
        test::wait_for(
            "an update past a frozen holder", [&] { return value(name) > before; }, long_patience);
    }
    worker(stopped_worker().value()).thaw();
}

void Crew::finish() {
    store_.command({"DEL", writers_key});
    // The checker names the workers that do not make it.
    static_cast<void>(test::eventually(
        [&] {
            return store_.command({"SCARD", writers_key}).integer == worker_count;
        },
        long_patience));

    for (int number = 0; number < worker_count; ++number) worker(number).close_input();
    for (int number = 0; number < worker_count; ++number) {
        const int status = worker(number).wait();
        if (status != 0) history_.add("worker", number, "ended with status", status);
    }
    for (const char* name : lock_names) history_.add("final", name, value(name));
}

}  // namespace redlock::faults
