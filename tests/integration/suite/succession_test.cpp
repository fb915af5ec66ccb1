// Passing a hold on with nobody in between: transfer and downgrade.

#include <algorithm>
#include <future>
#include <mutex>
#include <shared_mutex>

#include "integration/suite/fixtures.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

/// A quorum's slowest server may grant the giver's acquire after the adoption, and keeps it for a
/// lease. Elsewhere the lease is long, so that what an adoption leaves behind is seen.
LockOptions giving(const Deployment& servers) {
    return servers.topology() == Topology::quorum ? renewed(promptly / 2) : LockOptions{};
}

std::future<Lease> start_acquiring(const Acquirable& lock) {
    const auto promise = std::make_shared<std::promise<Lease>>();
    lock.async_acquire(promptly,
                       [promise](AcquireResult result) { promise->set_value(result.get()); })
        .detach();
    return promise->get_future();
}

TEST_P(EveryAcquirable, ATransferKeepsTheNameTakenAndIsAdoptedOnce) {
    auto giver = mine(kind, giving(servers)).take();
    bool told_of_loss = false;
    giver.on_lost([&] { told_of_loss = true; });
    const std::string claim = giver.lease().transfer();
    EXPECT_FALSE(giver.held());
    EXPECT_EQ(giver.lease().release(), ReleaseStatus::released);
    EXPECT_TRUE(is_busy(kind));

    const AnyLock heir{other, kind, name_for(kind)};
    Lease adopted = heir.leases().adopt(claim);
    ASSERT_TRUE(adopted);
    EXPECT_GT(adopted.token(), giver.token());
    EXPECT_EQ(mine(kind).leases().adopt(claim).token(), 0U);
    EXPECT_TRUE(is_busy(kind));
    EXPECT_TRUE(adopted.extend(1s));
    EXPECT_EQ(adopted.release(), ReleaseStatus::released);
    EXPECT_TRUE(comes_free(kind));

    EXPECT_EQ(events.await(EventType::released, event_name(kind)).status, ReleaseStatus::released);
    EXPECT_FALSE(told_of_loss);
}

TEST_P(EveryDeployment, OfManyRivalAdoptersExactlyOneWins) {
    std::vector<Client> clients;
    while (clients.size() < 5) clients.push_back(servers.client(patient()));
    for (const auto kind : {Kind::mutex, Kind::semaphore, Kind::multi}) {
        for (int round = 0; round < 5; ++round) {
            const std::string claim = mine(kind, giving(servers)).take().lease().transfer();
            std::vector<std::future<Lease>> rivals;
            for (std::size_t i = 0; i < 8; ++i) {
                rivals.push_back(start_acquiring(
                    AnyLock{clients[i % 5], kind, name_for(kind)}.leases().adoption(claim)));
            }
            std::vector<Lease> leases(rivals.size());
            std::transform(rivals.begin(), rivals.end(), leases.begin(),
                           [](auto& rival) { return rival.get(); });
            ASSERT_EQ(std::count_if(leases.begin(), leases.end(),
                                    [](const Lease& lease) { return lease.held(); }),
                      1)
                << to_string(kind);
        }
    }
}

TEST_P(EveryDeployment, AClaimThatNobodyAdoptsExpiresWhileAnAdoptedOneIsRenewed) {
    const auto lock = [&](const char* which) {
        return client.mutex(name + which, renewed(short_lease));
    };
    auto shared = client.shared_mutex(name + "shared", renewed(short_lease));
    const Lease adopted = lock("adopted").adopt(lock("adopted").acquire().transfer());
    const Lease reader = shared.downgrade(shared.acquire());
    const std::string claim = lock("left").acquire().transfer();

    EXPECT_TRUE(other.mutex(name + "left").try_acquire_for(promptly).held());
    EXPECT_EQ(lock("left").adopt(claim).token(), 0U);
    EXPECT_TRUE(adopted);
    EXPECT_TRUE(reader);
    EXPECT_FALSE(is_free(other.mutex(name + "adopted")));
    EXPECT_FALSE(is_free(other.shared_mutex(name + "shared")));
}

TEST_P(EveryDeployment, ADowngradeLetsReadersInAndKeepsWritersOut) {
    const auto table = client.shared_mutex(name);
    const auto others = other.shared_mutex(name);
    Lease writer = table.acquire();
    const LeaseView written = writer.view();
    auto early_reader = start_acquiring(others.readers());
    ASSERT_TRUE(eventually([&] { return client.inspect(name).waiters.size() == 1; }));

    Lease reader = table.downgrade(std::move(writer));
    EXPECT_FALSE(written.held());
    EXPECT_GT(reader.token(), written.token());
    Lease second = early_reader.get();
    EXPECT_TRUE(second);
    second.release();
    EXPECT_FALSE(is_free(others));
    EXPECT_EQ(reader.release(), ReleaseStatus::released);
    EXPECT_TRUE(others.try_acquire_for(promptly).held());
}

TEST_P(EveryDeployment, AWaitingWriterDoesNotGetInBeforeADowngrade) {
    const auto table = client.shared_mutex(name);
    Lease writer = table.acquire();
    auto local = start_acquiring(table);
    auto remote = start_acquiring(other.shared_mutex(name));
    ASSERT_TRUE(eventually([&] { return !client.inspect(name).waiters.empty(); }));

    Lease reader = start_acquiring(table.downgrading(std::move(writer))).get();
    ASSERT_TRUE(reader);
    EXPECT_EQ(local.wait_for(0s), std::future_status::timeout);
    EXPECT_EQ(remote.wait_for(0s), std::future_status::timeout);
    reader.release();
    auto first = std::async(std::launch::async, [&] { return local.get().token(); });
    EXPECT_GT(remote.get().token(), reader.token());
    EXPECT_GT(first.get(), reader.token());
}

TEST_F(OneServer, AThreadDowngradesItsOwnHold) {
    auto table = client.shared_mutex(name);
    EXPECT_TRUE(
        fails_with(Errc::invalid_argument, "for writing", [&] { table.unlock_and_lock_shared(); }));
    table.lock();
    table.unlock_and_lock_shared();
    const std::shared_lock reading{table, std::adopt_lock};
    EXPECT_TRUE(table.lease().held());
    EXPECT_TRUE(is_free(other.shared_mutex(name).readers()));
    EXPECT_FALSE(is_free(other.shared_mutex(name)));
    EXPECT_TRUE(
        fails_with(Errc::invalid_argument, "for writing", [&] { table.unlock_and_lock_shared(); }));
    EXPECT_TRUE(table.lease().held());
}

TEST_F(OneServer, ADowngradeOfALostHoldThrowsAndTakesNothing) {
    auto table = client.shared_mutex(name);
    table.lock();
    other.force_release(name);
    const Lease next = other.shared_mutex(name).acquire_shared();
    EXPECT_TRUE(fails_with(Errc::lost, [&] { table.unlock_and_lock_shared(); }));
    EXPECT_FALSE(table.lease().held());
    EXPECT_EQ(client.inspect(name).holders.size(), 1U);
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)table.downgrade(Lease{}); }));
}

TEST_F(OneServer, AnAsynchronousDowngradeOfALostHoldFailsAsABlockingOneDoes) {
    const auto table = client.shared_mutex(name, renewed(1h));
    Lease writer = table.acquire();
    servers.erase("lock:" + name);
    std::promise<std::error_code> error;
    const auto pending =
        table.downgrading(std::move(writer)).async_acquire(promptly, [&](AcquireResult result) {
            error.set_value(result.error());
        });
    EXPECT_EQ(error.get_future().get(), Errc::lost);
}

TEST_F(OneServer, ADowngradeLeavesAWrongLeaseAsItWas) {
    const auto table = client.shared_mutex(name);
    const auto is_refused = [&](Lease lease) {
        const LeaseView view = lease.view();
        return error_of([&] { (void)table.downgrade(std::move(lease)); }) ==
                   Errc::invalid_argument &&
               view.held();
    };
    EXPECT_TRUE(is_refused(table.acquire_shared()));
    EXPECT_TRUE(is_refused(client.shared_mutex(name + "other").acquire()));
    EXPECT_TRUE(is_refused(other.shared_mutex(name).acquire()));
    EXPECT_TRUE(is_refused(client.multi_mutex({name, name + "other"}).acquire()));
}

TEST_F(OneServer, ADowngradeThatNobodyAcquiresReleasesTheWriter) {
    const auto table = client.shared_mutex(name);
    (void)table.downgrading(table.acquire());
    EXPECT_TRUE(other.shared_mutex(name).try_acquire_for(promptly).held());
}

TEST_F(OneServer, AClaimThatIsDamagedOrForAnotherLockIsRefusedAndLosesNothing) {
    const auto vendor = client.semaphore(name, 5);
    const std::string claim = vendor.weighted(2).acquire().transfer();
    const auto refuses = [](const Acquirable& lock, const std::string& text, const char* why) {
        return fails_with(Errc::invalid_argument, why, [&] { (void)lock.adopt(text); });
    };
    for (std::size_t at = 0; at < claim.size(); ++at) {
        std::string altered = claim;
        altered[at] = altered[at] == '1' ? '2' : '1';
        ASSERT_TRUE(refuses(vendor.weighted(2), altered, "altered")) << at;
        ASSERT_TRUE(refuses(vendor.weighted(2), claim.substr(0, at), "cut short")) << at;
    }
    auto tenant = patient();
    tenant.key_prefix = "tenant:";
    for (const Acquirable& wrong : std::initializer_list<Acquirable>{
             vendor, client.semaphore(name, 6).weighted(2),
             client.semaphore(name + "x", 5).weighted(2), client.mutex(name),
             servers.client(tenant).semaphore(name, 5).weighted(2)}) {
        EXPECT_TRUE(refuses(wrong, claim, "another lock"));
    }

    std::string typed = ' ' + claim + "\r\n";
    std::transform(typed.begin(), typed.end(), typed.begin(),
                   [](char c) { return static_cast<char>(std::toupper(c)); });
    const Lease adopted = other.semaphore(name, 5).weighted(2).adopt(typed);
    EXPECT_TRUE(adopted);
    EXPECT_FALSE(is_free(vendor.weighted(4)));
    EXPECT_TRUE(is_free(vendor.weighted(3)));
}

TEST_F(OneServer, AClaimThatLacksOneOfItsNamesFreesTheRest) {
    const auto both = client.multi_mutex({name + "a", name + "b"}, renewed(1h));
    const std::string claim = both.acquire().transfer();
    other.force_release(name + "b");
    EXPECT_EQ(both.adopt(claim).token(), 0U);
    EXPECT_TRUE(other.mutex(name + "a").try_acquire_for(promptly).held());
}

TEST_F(OneServer, OnlyAHeldLeaseCanBeTransferred) {
    Lease lease = client.mutex(name).acquire();
    lease.release();
    EXPECT_TRUE(fails_with(Errc::lost, [&] { (void)lease.transfer(); }));
    EXPECT_TRUE(fails_with(Errc::lost, [] { (void)Lease{}.transfer(); }));
}

TEST_F(OneServer, AnAdoptedJobIsDoneOnlyIfItsAdopterFinishesIt) {
    const auto job = [&](const Client& node) { return node.once_for(name, 1h); };
    Lease run = job(other).adopt(job(client).acquire().transfer());
    EXPECT_EQ(job(other).abandon(run), ReleaseStatus::released);
    EXPECT_TRUE(job(other).adopt(job(client).try_acquire().transfer()).held());
    EXPECT_FALSE(is_free(job(client)));
    EXPECT_TRUE(client.force_release(name));
}

TEST_P(FaultyNetwork, AnAdoptionRidesOutALostReply) {
    if (kind == Kind::locked_mutex || kind == Kind::recursive) GTEST_SKIP() << "it gives no lease";
    connect(patient());
    const auto lock = mine(kind);
    // The first adoption loads the script.
    const std::string claim = lock.leases().adopt(lock.take().lease().transfer()).transfer();
    const std::string key = lock.keys().front();
    const auto holder = [&] {
        return servers.command(key, {"TYPE", key}).text == "string"
                   ? Command{servers.command(key, {"GET", key}).text}
                   : servers.command(key, {"ZRANGEBYSCORE", key, "0", "+inf"}).strings();
    };
    const Command giver = holder();
    on_each_proxy([](Proxy& proxy) { proxy.hold(Flow::replies); });
    auto adoption = start_acquiring(mine(kind).leases().adoption(claim));
    EXPECT_TRUE(eventually([&] { return holder() != giver; }));
    on_each_proxy([](Proxy& proxy) {
        proxy.cut();
        proxy.pass();
    });
    const Lease adopted = adoption.get();
    EXPECT_TRUE(adopted);
    EXPECT_TRUE(is_busy(kind));
}

}  // namespace
}  // namespace redlock::test
