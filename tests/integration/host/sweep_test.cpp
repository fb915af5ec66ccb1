#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>

#include "faults.hpp"
#include "scenarios.hpp"
#include "support/certificates.hpp"
#include "support/expectations.hpp"
#include "test_os.hpp"

// Plays each scenario again and again, with the fault one step later each time.
// REDLOCK_SWEEP=all takes every step, and a number takes a sample with that seed.

namespace redlock::test {
namespace {

enum class Setting { plain, tls, quorum, host_name };
using SweepCase = std::tuple<Setting, Fault, Scenario>;

constexpr unsigned seconds_until_hung = 120;

/// The servers of a setting, and a rival that holds one lock on them.
struct Venue {
    explicit Venue(Setting setting) {
        while (servers.size() < (setting == Setting::quorum ? 3U : 1U)) {
            urls.push_back(servers.emplace_back(ServerOptions{{}, setting == Setting::tls}).url());
        }
        if (setting == Setting::tls) options.tls.ca_file = certificates().authority.cert_file;
        rival = make_client();
        LockOptions for_ever = renewed(24h * 30);  // Stalls make the clock run fast.
        taken = rival->mutex("taken", for_ever).acquire();

        options.observer = [](const Event& event) {
            const Exposure sheltered{false};
            EXPECT_NE(event.type, EventType::callback_threw) << event.message;
        };
        if (setting != Setting::host_name) return;
        urls = {"redis://sweep.test"};
        options.credentials_provider = [] { return Credentials{"admin", "admin"}; };
    }

    Client make_client() const {
        return urls.size() == 1 ? Client{urls[0], options} : Client::quorum(urls, options);
    }

    std::deque<Server> servers;
    std::vector<std::string> urls;
    ClientOptions options = Deployment::client_options();
    std::optional<Client> rival;
    Lease taken;
};

class Sweep : public testing::TestWithParam<SweepCase> {
protected:
    void SetUp() override {
        if (setting_ == Setting::tls && !tls_is_built()) GTEST_SKIP() << "built without TLS";
        static std::map<Setting, Venue> venues;
        venue_ = &venues.try_emplace(setting_, setting_).first->second;
        const auto port = static_cast<std::uint16_t>(venue_->servers[0].port());
        os_.set_name("sweep.test", {{"127.0.0.1", port}});
    }

    /// Returns how many chances the fault had.
    std::size_t play(std::size_t chance) {
        static std::size_t plays = 0;
        SCOPED_TRACE("with the fault at step " + std::to_string(chance));
        // A crash or a hang leaves no other word of where it was.
        if (chance != no_step) std::printf("%zu ", chance);
        std::fflush(stdout);
        alarm(seconds_until_hung);

        Stage stage{[this] { return venue_->make_client(); }, *venue_->rival,
                    std::to_string(++plays) + ":", "taken",
                    setting_ == Setting::quorum && fault_ == Fault::stall && chance != no_step};
        Lease bystander;
        if (!scenario_.owns_client) {
            connect(stage);
            bystander = stage.client->mutex(stage.stem + "bystander", renewed(1h)).acquire();
        }
        const auto losses = std::make_shared<std::atomic<int>>(0);
        bystander.on_lost([losses] { ++*losses; });

        const std::size_t chances = play_with_fault(stage, chance);

        if (!stage.client) connect(stage);
        expect_client_works(stage);
        if (!scenario_.owns_client) expect_kept_or_reported(stage, bystander, *losses);
        bystander = {};
        stage.client.reset();
        EXPECT_TRUE(eventually([&] { return os_.threads() == 0; })) << "a thread is left";
        EXPECT_TRUE(eventually([&] { return os_.descriptors() == 0; })) << "a descriptor is left";
        alarm(0);
        return chances;
    }

    static constexpr std::size_t no_step = SIZE_MAX;

private:
    static void connect(Stage& stage) {
        const Exposure exposed{true};
        stage.client = stage.make_client();
        stage.client->ping();
    }

    bool is_memory_fault() const {
        return fault_ == Fault::no_memory || fault_ == Fault::memory_outage;
    }

    std::size_t play_with_fault(Stage& stage, std::size_t chance) {
        plan_fault(fault_, chance);
        try {
            const Exposure exposed{true};
            scenario_.play(stage);
        } catch (const std::bad_alloc&) {
            EXPECT_TRUE(is_memory_fault() && chance != no_step) << "memory did not run out";
        } catch (const Error& error) {
            EXPECT_EQ(error.errc(), Errc::unavailable) << error.what();
            const bool harmless = fault_ == Fault::short_count || chance == no_step;
            EXPECT_FALSE(harmless) << error.what();
        }
        return end_faults();
    }

    // A fault's effects may outlast it for a moment, so each call gets more than one try.
    template <class Call>
    static void once_recovered(const Call& call) {
        EXPECT_TRUE(eventually([&] {
            try {
                call();
                return true;
            } catch (const std::bad_alloc&) {
                return false;
            } catch (const Error& error) {
                EXPECT_EQ(error.errc(), Errc::unavailable) << error.what();
                return false;
            }
        })) << "the client does not recover";
    }

    static void expect_client_works(const Stage& stage) {
        std::string name = stage.stem + "after";
        once_recovered([&] {
            EXPECT_FALSE(is_free(stage.client->mutex(stage.taken_name)));
            EXPECT_TRUE(stage.client->mutex(name += '+').try_acquire_for(patience).held());
        });
    }

    void expect_kept_or_reported(const Stage& stage, const Lease& lease,
                                 const std::atomic<int>& losses) const {
        bool kept = false;
        once_recovered([&] { kept = lease.extend(2h); });
        if (kept) {
            once_recovered(
                [&] { EXPECT_FALSE(is_free(stage.rival.mutex(stage.stem + "bystander"))); });
            return;
        }
        EXPECT_EQ(fault_, Fault::memory_outage) << "one fault cost a lease that had an hour left";
        EXPECT_TRUE(eventually([&] { return losses == 1; })) << "a loss was not reported";
    }

    const Setting setting_ = std::get<Setting>(GetParam());
    const Fault fault_ = std::get<Fault>(GetParam());
    const Scenario scenario_ = std::get<Scenario>(GetParam());
    TestOs& os_ = TestOs::get();
    Venue* venue_ = nullptr;
};

std::string sweep_name(const SweepCase& which) {
    constexpr std::array settings{"plain", "tls", "quorum", "host_name"};
    return to_string(std::get<Fault>(which)) + "_in_" + std::get<Scenario>(which).name + "_on_" +
           settings.at(static_cast<std::size_t>(std::get<Setting>(which)));
}

std::string sweep_choice() {
    const char* chosen = std::getenv("REDLOCK_SWEEP");
    return chosen != nullptr ? chosen : "1";
}

std::mt19937 sweep_random(const std::string& salt) {
    const std::string text = sweep_choice() + salt;
    std::seed_seq seed(text.begin(), text.end());
    return std::mt19937{seed};
}

/// A sample has each scenario with each fault, in one setting.
std::vector<SweepCase> sweep_cases() {
    std::mt19937 random = sweep_random("");
    std::vector<SweepCase> cases;
    for (const Fault fault : {Fault::error, Fault::no_buffers, Fault::try_again, Fault::short_count,
                              Fault::stall, Fault::no_memory, Fault::memory_outage}) {
        for (const Scenario& scenario : scenarios()) {
            const auto sampled = static_cast<Setting>(random() % 4);
            for (const Setting setting :
                 {Setting::plain, Setting::tls, Setting::quorum, Setting::host_name}) {
                if (sweep_choice() == "all" || setting == sampled) {
                    cases.emplace_back(setting, fault, scenario);
                }
            }
        }
    }
    return cases;
}

TEST_P(Sweep, Holds) {
    const std::size_t steps = play(no_step);
    ASSERT_GT(steps, 0U);
    std::size_t struck = 0;
    if (sweep_choice() == "all") {
        // Threads interleave differently each time, so the number of steps varies a little.
        for (std::size_t step = 0, misses = 0; misses < 2 && !HasFailure(); ++step) {
            ++(play(step) > step ? struck : misses);
        }
    } else {
        std::mt19937 random = sweep_random(sweep_name(GetParam()));
        for (int count = 0; count < 2; ++count) {
            const std::size_t step = random() % steps;
            struck += play(step) > step ? 1U : 0U;
        }
    }
    std::printf("\n%zu faults\n", struck);
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::ValuesIn(sweep_cases()),
                         [](const auto& each) { return sweep_name(each.param); });

}  // namespace
}  // namespace redlock::test
