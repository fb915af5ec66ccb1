#include "workload.hpp"

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace bench {
namespace {

double process_status(const std::string& field) {
    std::ifstream status{"/proc/self/status"};
    for (std::string word; status >> word && word != field;) {
    }
    double value = 0;
    if (!(status >> value)) throw std::runtime_error{"/proc/self/status has no " + field};
    return value;
}

}  // namespace

const std::string& text(const Settings& settings, const std::string& name) {
    const auto found = settings.find(name);
    if (found == settings.end()) throw std::invalid_argument{"give the setting " + name + "=..."};
    return found->second;
}

double number(const Settings& settings, const std::string& name) {
    const auto& digits = text(settings, name);
    char* end = nullptr;
    const double value = std::strtod(digits.c_str(), &end);
    if (digits.empty() || *end != '\0' || !(value >= 0 && value <= 1e9)) {
        throw std::invalid_argument{name + " must be a number from 0 to 1e9"};
    }
    return value;
}

std::vector<int> ports(const Settings& settings) {
    std::vector<int> found;
    std::istringstream list{text(settings, "ports")};
    for (std::string port; std::getline(list, port, ',');) {
        found.push_back(whole({{"ports", port}}, "ports"));
    }
    return found;
}

std::string wait_for_start() {
    std::cout << "ready" << std::endl;
    std::string line;
    std::getline(std::cin, line);
    return line;
}

void poll_until(const std::function<bool()>& condition) {
    while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds{5});
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }
double resident_bytes() { return process_status("VmRSS:") * 1024; }
double peak_bytes() { return process_status("VmHWM:") * 1024; }
double thread_count() { return process_status("Threads:"); }

}  // namespace bench

int main(int argc, char** argv) try {
    const std::map<std::string, bench::Figures (*)(const bench::Settings&)> workloads{
        {"contend", bench::contend},
        {"hold", bench::hold},
        {"herd", bench::herd},
        {"watches", bench::watches},
        {"several", bench::several},
        {"quorum", bench::quorum},
        {"optional_locks", bench::optional_locks},
        {"flood", bench::flood},
        {"last_permit", bench::last_permit},
        {"rush", bench::rush},
        {"backlog", bench::backlog},
        {"straggler", bench::straggler},
        {"delay", bench::delay},
        {"event_loop", bench::event_loop},
        {"frozen_loop", bench::frozen_loop}};
    if (argc < 2 || workloads.count(argv[1]) == 0) {
        std::cerr << "usage: redlock_workload WORKLOAD SETTING=VALUE...\nworkloads:";
        for (const auto& workload : workloads) std::cerr << ' ' << workload.first;
        std::cerr << "\n`tests/benchmarks/run --verbose ROW` prints whole command lines.\n";
        return 2;
    }
    bench::Settings settings;
    for (int i = 2; i < argc; ++i) {
        const std::string word = argv[i];
        const auto equals = word.find('=');
        if (equals == std::string::npos) throw std::invalid_argument{word + " has no =VALUE"};
        settings[word.substr(0, equals)] = word.substr(equals + 1);
    }
    char separator = '{';
    for (const auto& [name, value] : workloads.at(argv[1])(settings)) {
        std::cout << separator << '"' << name << "\":" << std::setprecision(12) << value;
        separator = ',';
    }
    std::cout << '}' << std::endl;
} catch (const std::exception& error) {
    std::cerr << "redlock_workload: " << error.what() << '\n';
    return 1;
}
