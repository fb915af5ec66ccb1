#include <redlock/redlock.h>

#include <array>
#include <atomic>
#include <future>

#include <redlock/redlock.hpp>

#include "support/eventually.hpp"
#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

testing::AssertionResult gave(int code, int expected, const std::string& part) {
    if (code == expected) return mentions(redlock_last_error(), part);
    return testing::AssertionFailure() << "got " << code << ": " << redlock_last_error();
}

testing::AssertionResult refused(int code, const std::string& part) {
    return gave(code, REDLOCK_INVALID_ARGUMENT, part);
}

/// What an asynchronous acquire came to.
struct Answer {
    static void take(void* context, int code, redlock_lease* lease) {
        auto& answer = *static_cast<Answer*>(context);
        answer.lease = lease;
        answer.message = redlock_last_error();
        answer.code.set_value(code);
    }
    int wait() { return code.get_future().get(); }

    std::promise<int> code;
    redlock_lease* lease = nullptr;
    std::string message;
};

class C : public testing::Test {
protected:
    void SetUp() override {
        servers.reset();
        ASSERT_EQ(redlock_options_new(&options), 0);
        ASSERT_EQ(redlock_client_new(url.c_str(), nullptr, &client), 0);
    }
    // The client goes first, since any order is allowed.
    ~C() override {
        redlock_client_free(client);
        redlock_lock_free(lock);
        redlock_lease_free(lease);
        redlock_options_free(options);
    }

    void hold() {
        ASSERT_EQ(redlock_acquire(lock, REDLOCK_FOREVER, &lease), 0) << redlock_last_error();
    }
    void hold_mutex() {
        ASSERT_EQ(redlock_mutex_new(client, "a", options, &lock), 0) << redlock_last_error();
        hold();
    }
    /// Takes `lock`, which must keep `rival` out until its release, and frees it.
    void expect_to_exclude(const Acquirable& rival) {
        hold();
        EXPECT_EQ(rival.try_acquire().token(), 0U);
        EXPECT_EQ(redlock_lease_release(lease), 0);
        EXPECT_GT(rival.acquire().token(), redlock_lease_token(lease));
        redlock_lease_free(std::exchange(lease, nullptr));
        redlock_lock_free(std::exchange(lock, nullptr));
    }

    Deployment& servers = Deployment::shared(Topology::single);
    const std::string url = servers.urls().front();
    const Client other{url};
    redlock_options* options = nullptr;
    redlock_client* client = nullptr;
    redlock_lock* lock = nullptr;
    redlock_lease* lease = nullptr;
};

TEST_F(C, EveryKindExcludesItsCxxTwin) {
    redlock_mutex_new(client, "m", nullptr, &lock);
    expect_to_exclude(other.mutex("m"));
    redlock_writer_new(client, "w", nullptr, &lock);
    expect_to_exclude(other.shared_mutex("w").readers());
    redlock_reader_new(client, "r", nullptr, &lock);
    expect_to_exclude(other.shared_mutex("r"));
    const std::array names{"x", "y"};
    redlock_multi_mutex_new(client, names.data(), names.size(), nullptr, &lock);
    expect_to_exclude(other.mutex("y"));
    redlock_semaphore_new(client, "s", 3, 2, nullptr, &lock);
    expect_to_exclude(other.semaphore("s", 3).weighted(2));
    redlock_stripe_new(client, "t", 64, "key", nullptr, &lock);
    expect_to_exclude(other.striped_mutex("t", 64).at("key"));

    redlock_pool* pool = nullptr;
    redlock_options_set_number(options, "capacity", 5);
    redlock_pool_new(client, options, &pool);
    redlock_pool_mutex_new(pool, "p", &lock);
    redlock_pool_free(pool);
    expect_to_exclude(other.mutex("p"));
}

TEST_F(C, ReadersShare) {
    const Lease reading = other.shared_mutex("r").acquire_shared();
    redlock_reader_new(client, "r", nullptr, &lock);
    EXPECT_EQ(redlock_acquire(lock, 0, &lease), 0);
}

TEST_F(C, AQuorumGivesLeases) {
    const std::array<Server, 3> three;
    const std::vector<std::string> urls{three[0].url(), three[1].url(), three[2].url()};
    const std::array texts{urls[0].c_str(), urls[1].c_str(), urls[2].c_str()};
    redlock_options_set_number(options, "restart_guard", 0);
    redlock_client_free(client);
    ASSERT_EQ(redlock_quorum_new(texts.data(), texts.size(), options, &client), 0);
    EXPECT_EQ(redlock_client_ping(client), 0);
    redlock_mutex_new(client, "m", nullptr, &lock);
    ClientOptions unguarded;
    unguarded.restart_guard = 0s;
    expect_to_exclude(Client::quorum(urls, unguarded).mutex("m"));
}

TEST_F(C, ABusyLockIsACodeAndNoLease) {
    hold_mutex();
    redlock_lease* second = lease;
    EXPECT_TRUE(gave(redlock_acquire(lock, 20, &second), REDLOCK_BUSY, "busy"));
    EXPECT_EQ(second, nullptr);
    redlock_lease_free(std::exchange(lease, nullptr));
    EXPECT_EQ(redlock_acquire(lock, 0, &lease), 0);
}

TEST_F(C, OptionsAndExtensionsReachTheServer) {
    redlock_options_set_number(options, "lease", 100'000);
    redlock_options_set_text(options, "note", "from C");
    hold_mutex();
    EXPECT_EQ(other.inspect("a").holders.at(0).note, "from C");
    EXPECT_GT(other.inspect("a").holders.at(0).time_left, 50s);
    EXPECT_EQ(redlock_lease_extend(lease, 900'000), 0);
    EXPECT_GT(other.inspect("a").holders.at(0).time_left, 800s);
}

TEST_F(C, ALossIsToldInEveryWay) {
    static std::atomic<bool> logged, told;
    logged = told = false;
    const auto log = [](void* flag, int level, const char* line) {
        EXPECT_GE(level, REDLOCK_LOG_WARNING);
        if (contains(line, "was lost")) *static_cast<std::atomic<bool>*>(flag) = true;
    };
    redlock_options_set_log(options, REDLOCK_LOG_WARNING, log, &logged);
    EXPECT_TRUE(refused(redlock_mutex_new(client, "a", options, &lock), "only a client"));
    redlock_client_free(client);
    redlock_client_new(url.c_str(), options, &client);
    redlock_mutex_new(client, "a", nullptr, &lock);
    hold();
    const auto tell = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
    redlock_lease_on_lost(lease, tell, &told);
    EXPECT_EQ(redlock_lease_check(lease), 0);

    other.force_release("a");
    EXPECT_TRUE(eventually([] { return told && logged; }));
    EXPECT_TRUE(gave(redlock_lease_check(lease), REDLOCK_LOST, "not held"));
    EXPECT_TRUE(gave(redlock_lease_extend(lease, 1000), REDLOCK_LOST, "not held"));
    EXPECT_TRUE(gave(redlock_lease_release(lease), REDLOCK_LOST, "overlapped"));
}

TEST_F(C, AnAsynchronousWaitIsGrantedOrCancelled) {
    hold_mutex();
    Answer cancelled, granted;
    redlock_pending *first = nullptr, *second = nullptr;
    ASSERT_EQ(redlock_async_acquire(lock, REDLOCK_FOREVER, Answer::take, &cancelled, &first), 0);
    ASSERT_EQ(redlock_async_acquire(lock, REDLOCK_FOREVER, Answer::take, &granted, &second), 0);
    redlock_pending_cancel(first);
    EXPECT_EQ(cancelled.wait(), REDLOCK_CANCELLED);
    EXPECT_TRUE(mentions(cancelled.message, "cancelled"));
    EXPECT_EQ(cancelled.lease, nullptr);

    redlock_lease_release(lease);
    EXPECT_EQ(granted.wait(), 0);
    EXPECT_GT(redlock_lease_token(granted.lease), redlock_lease_token(lease));
    redlock_lease_free(granted.lease);
    redlock_pending_free(first);
    redlock_pending_free(second);
}

TEST_F(C, AJobIsDoneOnlyOnceItsFunctionSucceeds) {
    const auto work = [](void* failures, const redlock_lease* run) {
        EXPECT_EQ(redlock_lease_check(run), 0);
        return (*static_cast<int*>(failures))--;
    };
    for (const auto make : {redlock_once_for_new, redlock_once_per_period_new}) {
        servers.reset();
        redlock_lock_free(lock);
        ASSERT_EQ(make(client, "j", 366 * 86'400'000LL, REDLOCK_ON_CRASH_SKIP, nullptr, &lock), 0);
        int failures = 1, outcome = -1;
        EXPECT_EQ(redlock_job_run(lock, 20'000, work, &failures, &outcome), REDLOCK_WORK_FAILED);
        for (const int expected : {REDLOCK_JOB_RAN, REDLOCK_JOB_DONE}) {
            EXPECT_EQ(redlock_job_run(lock, 20'000, work, &failures, &outcome), 0);
            EXPECT_EQ(outcome, expected);
        }
        EXPECT_EQ(failures, -1);
    }
}

TEST_F(C, FailuresKeepTheirCodeAndMessage) {
    const Lease permit = other.semaphore("s", 2).acquire();
    redlock_semaphore_new(client, "s", 3, 1, nullptr, &lock);
    EXPECT_TRUE(gave(redlock_acquire(lock, 0, &lease), REDLOCK_CONFLICT, "make them agree"));
    redlock_client_close(client);
    EXPECT_EQ(redlock_acquire(lock, 0, &lease), REDLOCK_CANCELLED);
}

TEST_F(C, BadOptionsAreNamed) {
    const auto with = [&](const char* name, std::int64_t value) {
        redlock_options_free(options);
        redlock_options_new(&options);
        redlock_options_set_number(options, name, value);
        return redlock_mutex_new(client, "a", options, &lock);
    };
    EXPECT_TRUE(refused(with("grace", 1), "no option \"grace\""));
    EXPECT_TRUE(refused(with("note", 1), "note must be a text"));
    EXPECT_TRUE(refused(with("fair", 2), "fair cannot be 2"));
    EXPECT_TRUE(refused(with("wait", 3), "wait cannot be 3"));
    EXPECT_TRUE(refused(with("max_renewals", -1), "max_renewals cannot be -1"));
    EXPECT_TRUE(refused(with("lease", INT64_MAX), "lease"));
}

TEST_F(C, NullsAndBadArgumentsAreErrors) {
    hold_mutex();
    const auto work = [](void*, const redlock_lease*) { return 0; };
    const std::array<const char*, 2> holed{"a", nullptr};
    redlock_client* no_client = nullptr;
    redlock_lock* no_lock = nullptr;
    redlock_lease* no_lease = nullptr;
    redlock_pending* pending = nullptr;
    int outcome = 0;
    for (const int code : {
             redlock_options_new(nullptr),
             redlock_options_set_number(nullptr, "lease", 1),
             redlock_options_set_number(options, nullptr, 1),
             redlock_options_set_text(options, "note", nullptr),
             redlock_options_set_log(options, 0, nullptr, nullptr),
             redlock_client_new(nullptr, nullptr, &no_client),
             redlock_client_new("http://", nullptr, &no_client),
             redlock_quorum_new(nullptr, 3, nullptr, &no_client),
             redlock_client_ping(nullptr),
             redlock_client_close(nullptr),
             redlock_mutex_new(nullptr, "a", nullptr, &no_lock),
             redlock_mutex_new(client, nullptr, nullptr, &no_lock),
             redlock_mutex_new(client, "a", nullptr, nullptr),
             redlock_multi_mutex_new(client, holed.data(), 2, nullptr, &no_lock),
             redlock_stripe_new(client, "a", 4, nullptr, nullptr, &no_lock),
             redlock_once_for_new(client, "a", 1000, 2, nullptr, &no_lock),
             redlock_pool_mutex_new(nullptr, "a", &no_lock),
             redlock_acquire(nullptr, 0, &no_lease),
             redlock_acquire(lock, 0, nullptr),
             redlock_acquire(lock, -1, &no_lease),
             redlock_async_acquire(lock, 0, nullptr, nullptr, &pending),
             redlock_pending_cancel(nullptr),
             redlock_job_run(nullptr, 0, work, nullptr, &outcome),
             redlock_job_run(lock, 0, work, nullptr, &outcome),
             redlock_lease_check(nullptr),
             redlock_lease_extend(nullptr, 1),
             redlock_lease_extend(lease, -1),
             redlock_lease_on_lost(lease, nullptr, nullptr),
             redlock_lease_release(nullptr),
         }) {
        EXPECT_EQ(code, REDLOCK_INVALID_ARGUMENT) << "call " << outcome;
        ++outcome;
    }
    EXPECT_EQ(redlock_lease_token(nullptr), 0U);
    EXPECT_STREQ(redlock_version(), version());
}

}  // namespace
}  // namespace redlock::test
