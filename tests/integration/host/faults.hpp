#pragma once

#include <cstddef>
#include <string>

// Decides which allocation, or which call of the operating system, goes wrong. Thread-safe.

namespace redlock::test {

enum class Fault {
    none,
    error,          ///< A call fails, as it does when a peer or a limit is in the way.
    no_buffers,     ///< It fails for a moment's lack of kernel memory.
    try_again,      ///< It is interrupted, or would block.
    short_count,    ///< It moves fewer bytes than it could.
    stall,          ///< It takes longer than the client's default timeouts.
    no_memory,      ///< One allocation fails.
    memory_outage,  ///< `outage_length` allocations in a row fail.
};

inline constexpr std::size_t outage_length = 40;

std::string to_string(Fault fault);

/// Faults reach only threads that are exposed. A thread that the library starts takes after the
/// one that starts it, so a client made while exposed has faults and any other has none.
class Exposure {
public:
    explicit Exposure(bool exposed) noexcept;
    Exposure(const Exposure&) = delete;
    Exposure& operator=(const Exposure&) = delete;
    ~Exposure();

    static bool of_this_thread() noexcept;

private:
    bool before_;
};

/// Has `fault` strike at its chance number `chance` from now, counted from zero.
void plan_fault(Fault fault, std::size_t chance) noexcept;
/// Ends the plan, and returns how many chances its fault had.
std::size_t end_faults() noexcept;
/// Gives `fault` a chance, and says whether it takes it.
bool strikes(Fault fault) noexcept;

}  // namespace redlock::test
