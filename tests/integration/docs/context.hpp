#pragma once

#include <chrono>
#include <cstdint>
#include <iostream>
#include <mutex>
#include <shared_mutex>
#include <string>

#include <redlock/redlock.hpp>

/// What the manual's short blocks take for granted. They are compiled, and never linked.
namespace context {

using namespace std::chrono_literals;

extern redlock::Client client;

void work();
bool next_step();
bool is_cached();
std::string read_claim_from_job();
void write_row(std::uint64_t token);

}  // namespace context
