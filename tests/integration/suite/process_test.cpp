// The host process: its clocks, pauses, forks, signals, threads and descriptors.

#include <fcntl.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <set>
#include <thread>

#include "integration/puppet/puppet.hpp"
#include "integration/suite/fixtures.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

#if defined(__SANITIZE_THREAD__)
#define REDLOCK_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define REDLOCK_THREAD_SANITIZER
#endif
#endif

/// The numbers in a directory of /proc/self, less those that were `known` before.
std::set<int> listed(const std::string& directory, const std::set<int>& known = {}) {
    std::set<int> numbers;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/" + directory}) {
        const int number = std::stoi(entry.path().filename());
        if (known.count(number) == 0) numbers.insert(number);
    }
    return numbers;
}

std::set<int> threads(const std::set<int>& known) { return listed("task", known); }

std::set<int> threads() {
    std::thread{[] {}}.join();  // TSan starts a thread of its own along with the first.
    return threads({});
}

std::set<int> descriptors(const std::set<int>& known = {}) {
    std::set<int> open;
    // The listing has a descriptor of its own, which is closed by now.
    for (const int fd : listed("fd", known)) {
        if (fcntl(fd, F_GETFD) >= 0) open.insert(fd);
    }
    return open;
}

const auto kind_count = static_cast<long long>(kinds().size());

TEST_P(EveryDeployment, AHolderFrozenPastItsLeaseWakesUpKnowingItAndMakesNoKey) {
    Puppet holder{servers};
    for (const auto kind : kinds()) {
        ASSERT_NE(holder.number(hold_order(kind, name_for(kind), renewed(short_lease))), 0);
    }
    holder.freeze();
    side_by_side(kinds(), [&](Kind kind) { EXPECT_TRUE(comes_free(kind)); });
    wait_for("the releases", [&] { return keys().empty(); });

    holder.write("held\n");
    holder.thaw();
    EXPECT_EQ(holder.answer(), "0");
    EXPECT_TRUE(eventually([&] { return holder.number("losses") == kind_count; }));
    EXPECT_EQ(keys(), std::vector<std::string>{});
}

TEST_F(OneServer, TimeSpentSuspendedCountsAgainstALease) {
    Puppet holder{servers};
    ASSERT_NE(holder.number(hold_order(Kind::mutex, name)), 0);
    holder.number("suspend seconds=31");
    EXPECT_EQ(holder.number("release_all"), 0);
}

TEST_P(EveryDeployment, AWrongOrJumpingWallClockChangesNeitherExclusionNorValidityNorTokens) {
    Puppet puppet{servers};
    puppet.number("move_wall_clock seconds=3600");
    ASSERT_GT(puppet.number("wall_clock"), std::time(nullptr) + 3000);
    std::vector<std::uint64_t> tokens;
    for (const auto kind : kinds()) {
        SCOPED_TRACE(to_string(kind));
        auto hold = theirs(kind).take();
        EXPECT_EQ(puppet.number(hold_order(kind, name_for(kind), {}, 0ms)), 0);
        hold.release();
        tokens.push_back(static_cast<std::uint64_t>(
            puppet.number(hold_order(kind, name_for(kind), renewed(short_lease)))));
        EXPECT_GT(tokens.back(), hold.token());
    }
    puppet.number("move_wall_clock seconds=3600");
    EXPECT_EQ(puppet.number("held"), kind_count);
    puppet.number("move_wall_clock seconds=-10800");
    std::this_thread::sleep_for(short_lease + 100ms);
    for (const auto kind : kinds()) EXPECT_TRUE(is_busy(kind)) << to_string(kind);
    EXPECT_EQ(puppet.number("release_all"), kind_count);

    const auto an_hour_of_tokens =
        static_cast<std::uint64_t>(std::chrono::microseconds{1h}.count());
    const auto next = mine(Kind::mutex).take().token();
    EXPECT_GT(next, tokens.front());
    EXPECT_LT(next,
              static_cast<std::uint64_t>(std::time(nullptr)) * 1'000'000 + an_hour_of_tokens / 2);
}

TEST_P(EveryDeployment, AFairQueueKeepsItsOrderWhateverItsClientsClocksSay) {
    LockOptions fair;
    fair.fair = true;
    if (GetParam() == Topology::quorum) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "fair", [&] { mine(Kind::mutex, fair); }));
        return;
    }
    auto hold = client.mutex(name, fair).acquire();
    Puppet ahead{servers};
    Puppet behind{servers};
    // A clock that is slow would find the test certificates not yet valid.
    ahead.number("move_wall_clock seconds=7200");
    behind.number("move_wall_clock seconds=3600");
    std::size_t waiters = 0;
    for (auto* puppet : {&ahead, &behind}) {
        puppet->write(hold_order(Kind::mutex, name, fair) + "\nrelease_all\n");
        ++waiters;
        wait_for("a place", [&] { return client.inspect(name).waiters.size() == waiters; });
    }
    hold.release();
    const auto first = std::stoll(ahead.answer());
    EXPECT_NE(first, 0);
    EXPECT_GT(std::stoll(behind.answer()), first);
    EXPECT_EQ(ahead.answer(), "1");
    EXPECT_EQ(behind.answer(), "1");
}

TEST_P(EveryDeployment, AForkedChildHoldsNothingAndReleasesNothing) {
    Puppet parent{servers};
    for (const auto kind : kinds()) ASSERT_NE(parent.number(hold_order(kind, name_for(kind))), 0);
    EXPECT_EQ(parent.number("fork_and_release"), 0);
    EXPECT_EQ(parent.number("fork_and_reuse"), static_cast<int>(Errc::forked));
    for (const auto kind : kinds()) EXPECT_TRUE(is_busy(kind)) << to_string(kind);
    EXPECT_EQ(parent.number("release_all"), kind_count);
}

TEST_P(EveryDeployment, ForkedWorkersLockThroughNewClientsWithIdsOfTheirOwn) {
#ifdef REDLOCK_THREAD_SANITIZER
    GTEST_SKIP() << "ThreadSanitizer cannot start threads in the child of a threaded process";
#endif
    Puppet parent{servers};
    ASSERT_NE(parent.number(hold_order(Kind::mutex, name + "parent")), 0);
    ASSERT_EQ(parent.number("fork_and_lock name=" + name + "first"), 0);
    ASSERT_EQ(parent.number("fork_and_lock name=" + name + "second"), 0);

    std::set<std::string> client_ids;
    for (const auto& key : keys()) {
        for (const auto* owner : servers.owners(key)) {
            const auto value = owner->command({"GET", key}).text;
            if (!value.empty()) client_ids.insert(value.substr(0, value.find(':')));
        }
        servers.erase(key);
    }
    EXPECT_EQ(client_ids.size(), 3U);
}

TEST_P(EveryDeployment, NothingIsPrintedAndNoSignalIsHandledIgnoredOrBlocked) {
    Puppet puppet{servers};
    const auto before = puppet.number("signals");
    ASSERT_NE(puppet.number(hold_order(Kind::mutex, name + "first")), 0);
    servers.kill_connections();
    ASSERT_NE(puppet.number(hold_order(Kind::mutex, name + "second")), 0);
    EXPECT_EQ(puppet.number("signals"), before);
    puppet.close_input();
    EXPECT_EQ(puppet.read_all(), "");
    EXPECT_EQ(puppet.wait(), 0);
}

std::atomic<int> broken_pipes{0};

TEST_P(EveryDeployment, WritingToABrokenConnectionRaisesNoSignal) {
    if (GetParam() == Topology::in_process) GTEST_SKIP() << "the server has descriptors here too";
    const auto known = descriptors();
    const auto fresh = servers.client(hasty());
    const auto lease = fresh.mutex(name + "first").try_acquire_for(promptly);
    const auto previous = std::signal(SIGPIPE, [](int) { ++broken_pipes; });

    // Frozen servers cannot hang up in turn, so the client learns of the break by writing.
    servers.freeze();
    int broken = 0;
    for (const int fd : descriptors(known)) broken += shutdown(fd, SHUT_WR) == 0 ? 1 : 0;
    EXPECT_TRUE(fails_with(Errc::unavailable, [&] { Hold{fresh.mutex(name).try_acquire()}; }));
    servers.thaw();
    EXPECT_TRUE(fresh.mutex(name).try_acquire_for(promptly).held());

    std::signal(SIGPIPE, previous);
    EXPECT_GE(broken, 1);
    EXPECT_EQ(broken_pipes, 0);
}

TEST_P(EveryDeployment, ThreadsAndDescriptorsAreFewCloseOnExecAndEndWithTheClient) {
    if (GetParam() == Topology::in_process) GTEST_SKIP() << "the server has descriptors here too";
    const auto known_threads = threads();
    const auto known = descriptors();
    {
        const auto fresh = servers.client(patient());
        std::vector<Lease> leases;
        std::vector<PendingAcquire> waits;
        for (int index = 0; index < 100; ++index) {
            const auto semaphore = fresh.semaphore(name + std::to_string(index), 1);
            leases.push_back(semaphore.acquire());
            waits.push_back(semaphore.async_acquire(patience, [](AcquireResult) {}));
        }
        EXPECT_EQ(fresh.semaphore(name + "0", 1).try_acquire_for(50ms).token(), 0U);

        EXPECT_LE(threads(known_threads).size(), 3U);
        const auto opened = descriptors(known);
        EXPECT_LE(opened.size(), 3 * servers.size() + 8);
        for (const int fd : opened) EXPECT_NE(fcntl(fd, F_GETFD) & FD_CLOEXEC, 0);
    }
    EXPECT_TRUE(eventually([&] { return threads(known_threads).empty(); }));
    EXPECT_EQ(descriptors(known), std::set<int>{});
}

TEST_F(OneServer, TenThousandClientsLeaveNoThreadOrDescriptor) {
    const auto known_threads = threads();
    const auto known = descriptors();
    for (int index = 0; index < 10'000; ++index) {
        // TCP would leave the machine's ports in TIME_WAIT.
        const Client fresh{"unix://" + servers.server(0).socket_path(), patient()};
        const auto mutex = fresh.mutex(name + std::to_string(index));
        if (index % 40 == 0) {
            ASSERT_EQ(mutex.acquire().release(), ReleaseStatus::released);
        } else if (index % 40 == 1) {
            const auto cancelled_at_once = mutex.async_acquire(promptly, [](AcquireResult) {});
        }
    }
    EXPECT_TRUE(eventually([&] { return threads(known_threads).empty(); }));
    EXPECT_TRUE(eventually([&] { return descriptors(known).empty(); }));
}

}  // namespace
}  // namespace redlock::test
