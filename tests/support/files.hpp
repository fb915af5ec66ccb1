#pragma once

#include <string>

namespace redlock::test {

/// A new directory, removed with its contents by the process that made it.
class TempDir {
public:
    TempDir();
    TempDir(const TempDir&) = delete;
    TempDir& operator=(const TempDir&) = delete;
    ~TempDir();

    const std::string& path() const { return path_; }
    std::string file(const std::string& name) const { return path_ + "/" + name; }

private:
    std::string path_;
    int owner_;
};

/// Empty if the file is missing.
std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& text);

}  // namespace redlock::test
