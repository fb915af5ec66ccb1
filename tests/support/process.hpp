#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "support/descriptor.hpp"
#include "support/eventually.hpp"

namespace redlock::test {

struct ProcessOptions {
    /// `NAME=value` entries that add to or replace those of this process.
    std::vector<std::string> environment{};
    /// Read standard error along with standard output. Otherwise it goes where ours does.
    bool merge_errors = false;
    /// Append both outputs to this file, in place of a pipe.
    std::string output_file{};
};

/// A child process with pipes on its input and output. It is killed when this object is
/// destroyed, or when this process ends in any way. Not thread-safe.
class Process {
public:
    /// The program is looked up on PATH. One that cannot start ends with status 127.
    explicit Process(const std::vector<std::string>& arguments, const ProcessOptions& options = {});
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    int pid() const { return pid_; }
    void signal(int number);
    /// Returns once the process has stopped.
    void freeze();
    void thaw();
    /// SIGKILL. Returns once the process is gone.
    void kill();

    bool running();
    /// The exit status, or 128 plus the signal that ended it. Throws if the time runs out.
    int wait(std::chrono::milliseconds timeout = patience);

    void write(const std::string& text);
    void close_input();
    /// The next line without its newline; nothing at the end of the output or of the time.
    std::optional<std::string> read_line(std::chrono::milliseconds timeout = patience);
    /// The rest of the output. Throws if it does not end in time.
    std::string read_all(std::chrono::milliseconds timeout = patience);

private:
    bool read_more(std::chrono::steady_clock::time_point deadline);

    int owner_;
    int pid_ = -1;
    std::optional<int> status_;
    Descriptor input_;
    Descriptor output_;
    std::string unread_;
    bool output_ended_ = false;
};

struct Finished {
    int status = 0;
    std::string output{};
};

/// Runs a program to its end, with no input.
Finished run(const std::vector<std::string>& arguments, const ProcessOptions& options = {});

}  // namespace redlock::test
