#include <gtest/gtest.h>

#include "ops/diagnosis_rules.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

/// The persistence findings, as o(k), w(arning) or e(rror), on a guarded quorum whose members are
/// O(ld), Y(oung) or D(own).
std::string persistence_of(std::string_view members) {
    std::vector<Examination> servers;
    for (const char member : members) {
        Examination& server = servers.emplace_back();
        server.round_trip = 1ms;
        if (member == 'D') {
            server.failure = Failure{Errc::unavailable, "down"};
        } else {
            server.info.details = "# Server\r\naof_enabled:0\r\nuptime_in_seconds:";
            server.info.details += member == 'Y' ? "30\r\n" : "32\r\n";
        }
    }
    std::string letters;
    for (const Finding& finding : judge(servers, {"lock:", 0, true, 30s})) {
        if (finding.check != "persistence") continue;
        const bool ok = finding.severity == Severity::ok;
        letters += ok ? 'o' : (finding.severity == Severity::warning ? 'w' : 'e');
    }
    return letters;
}

TEST(Diagnosis, SaysWhenTheRestartGuardBarsVotesOrCoversNothing) {
    for (const auto& [members, findings] : Cases{
             {"OOO", "ooo"},
             {"YYY", "ooo"},
             {"OOY", "oow"},
             {"OYY", "owwe"},
             {"OYD", "owe"},
             {"YYD", "wwe"},
             {"ODD", "o"},
             {"O", "w"},
             {"Y", "w"},
         }) {
        EXPECT_EQ(persistence_of(members), findings) << members;
    }
}

TEST(Diagnosis, WarnsOfAFailoverThatOutlastsADefaultLease) {
    const auto warns = [](bool by_sentinels, std::vector<Millis> timeouts) {
        return judge_failover({by_sentinels, std::move(timeouts)}).severity == Severity::warning;
    };
    EXPECT_FALSE(warns(true, {16s}));
    EXPECT_TRUE(warns(true, {17s}));
    EXPECT_TRUE(warns(true, {5s, 30s, 5s}));
    EXPECT_FALSE(warns(false, {11s}));
    EXPECT_TRUE(warns(false, {12s}));
    EXPECT_TRUE(warns(false, {}));
}

}  // namespace
}  // namespace redlock::detail::inputs
