#include "support/files.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/descriptor.hpp"

namespace redlock::test {

TempDir::TempDir()
    : path_{std::filesystem::temp_directory_path() / "redlock-XXXXXX"}, owner_{::getpid()} {
    checked(::mkdtemp(path_.data()) == nullptr ? -1 : 0, "mkdtemp");
}

TempDir::~TempDir() {
    std::error_code ignored;
    if (owner_ == ::getpid()) std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return text.str();
}

void write_file(const std::string& path, const std::string& text) {
    std::ofstream file{path};
    if (!(file << text << std::flush)) throw std::runtime_error{"cannot write " + path};
}

}  // namespace redlock::test
