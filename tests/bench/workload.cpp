#include "workload.hpp"

#include <cstdlib>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <stdexcept>

namespace bench {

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

void wait_for_start() {
    std::cout << "ready" << std::endl;
    std::string line;
    std::getline(std::cin, line);
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace bench

int main(int argc, char** argv) try {
    const std::map<std::string, bench::Figures (*)(const bench::Settings&)> workloads{
        {"contend", bench::contend},
        {"hold", bench::hold},
        {"quorum", bench::quorum},
        {"delay", bench::delay}};
    if (argc < 2 || workloads.count(argv[1]) == 0) {
        std::cerr << "usage: redlock_workload contend|hold|quorum|delay SETTING=VALUE...\n"
                     "`tests/bench/run --verbose ROW` prints whole command lines.\n";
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
