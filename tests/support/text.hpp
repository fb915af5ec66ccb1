#pragma once

#include <string>
#include <vector>

namespace redlock::test {

bool contains(const std::string& text, const std::string& part);
/// Leaves out empty pieces.
std::vector<std::string> split(const std::string& text, char separator);
std::string join(const std::vector<std::string>& pieces, const std::string& separator);
/// The value of a `name:value` line, as INFO and CLUSTER INFO have them; empty if there is none.
std::string field_of(const std::string& report, const std::string& name);

}  // namespace redlock::test
