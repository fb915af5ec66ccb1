#pragma once

#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "support/deployment.hpp"
#include "support/locks.hpp"
#include "support/text.hpp"

// The one part of the fixture that needs GoogleTest.

/// Runs a `TestWithParam<Topology>` suite on a `testing::Values(...)` or the like.
#define REDLOCK_INSTANTIATE(suite, values)    \
    INSTANTIATE_TEST_SUITE_P(, suite, values, \
                             [](const auto& each) { return to_string(each.param); })

namespace redlock::test {

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
    return testing::AssertionResult{contains(text, part)} << "looked for \"" << part << "\" in:\n"
                                                          << text;
}

/// Whether the call throws an `Error` with this code, whose message has this part.
inline testing::AssertionResult fails_with(Errc code, const std::string& part,
                                           const std::function<void()>& call) {
    const auto error = thrown_by(call);
    if (error.errc() == code) return mentions(error.what(), part);
    return testing::AssertionFailure() << "got " << error.code() << ": " << error.what();
}

}  // namespace redlock::test
