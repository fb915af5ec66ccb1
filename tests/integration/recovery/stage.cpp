#include "stage.hpp"

namespace redlock::test {
namespace {

constexpr const char* least_acl_of_1_1 =
    "~lock:* resetchannels +hello +eval +evalsha +time +get +set +strlen +del +exists +type +scan "
    "+pttl +pexpire +pexpireat +persist +hget +hgetall +hlen +hset +hdel +hexists +hincrby +xadd "
    "+xdel +xrange +zadd +zrem +zscore +zcount +zrange +zrangebyscore +zremrangebyscore "
    "+cluster|slots +asking";

std::unique_ptr<Deployment> start_servers(const Setting& setting) {
    const std::string rights = setting.least_acl ? least_acl_of_1_1 : "~* &* +@all";
    DeploymentOptions options;
    options.config = {"user holder on >secret " + rights, "user rival on >secret " + rights};
    options.proxied = true;
    return Deployment::start(setting.topology, options);
}

}  // namespace

std::string setting_name(const testing::TestParamInfo<Setting>& info) {
    return to_string(info.param.topology) + (info.param.least_acl ? "_least_acl" : "");
}

std::vector<Setting> settings(const std::vector<Topology>& topologies) {
    std::vector<Setting> all;
    for (const Topology topology : topologies) {
        all.push_back({topology, false});
        all.push_back({topology, true});
    }
    return all;
}

LockOptions lasting() { return renewed(10min); }

Stage::Stage()
    : redis{start_servers(GetParam())},
      holder{client(leash.on(events.watching(options_of("holder"))))} {}

Stage::~Stage() {
    leash.let_go();
    redis->heal();
}

ClientOptions Stage::options_of(const std::string& user) const {
    ClientOptions options = patient();
    options.credentials = {user, "secret"};
    return options;
}

// A server that seems new has only half a second of grace on loopback, which a test on a busy
// machine could miss. In hex, the same address is taken for another machine's.
Client Stage::client(const ClientOptions& options) const {
    std::vector<std::string> urls = redis->urls();
    if (redis->topology() == Topology::sentinel || redis->topology() == Topology::cluster) {
        return Client{urls.front(), options};
    }
    for (std::string& url : urls) url.replace(url.find("127."), 3, "0x7f");
    return urls.size() == 1 ? Client{urls.front(), options} : Client::quorum(urls, options);
}

AnyLock Stage::lock(const Client& client, Kind kind, const std::string& part,
                    const LockOptions& options) {
    return {client, kind, "{stage}" + part + '.' + to_string(kind), options};
}

std::vector<Hold> Stage::hold_each_kind(const Client& client, const std::string& part,
                                        const LockOptions& options) {
    std::vector<Hold> holds;
    for (const Kind kind : kinds()) holds.push_back(lock(client, kind, part, options).take());
    return holds;
}

std::future<void> Stage::ask_first(const Client& rival) const {
    auto asking = std::async(std::launch::async, [rival] {
        const auto mutex = lock(rival, Kind::mutex);
        const auto is_refused = [&] { EXPECT_EQ(mutex.try_for(0s).token(), 0U); };
        EXPECT_TRUE(eventually([&] { return error_of(is_refused) == Errc{}; }));
    });
    const auto in_grace = [&] {
        const Server& master = *redis->owners(key).at(0);
        for (const std::string& record : master.keys("*}life")) {
            if (!contains(master.admin().try_command({"GET", record}).text, "ends=0 ")) return true;
        }
        return false;
    };
    wait_for("the grace to start", in_grace);
    return asking;
}

void Stage::expect_kept(std::vector<Hold>& holds, const Client& rival) const {
    take(rival.mutex("{stage}free"));
    for (std::size_t i = 0; i < holds.size(); ++i) {
        const Kind kind = kinds().at(i);
        SCOPED_TRACE(to_string(kind));
        const AnyLock wanted{rival, rival_of(kind), "{stage}held." + to_string(kind)};
        // A quorum's servers may end their graces a moment apart.
        EXPECT_EQ(wanted.try_for(50ms).token(), 0U);
        EXPECT_TRUE(holds[i].held());
        holds[i].release();
        EXPECT_GT(wanted.take().token(), holds[i].token());
        const std::string name = lock(holder, kind).names().front();
        EXPECT_EQ(events.await(EventType::released, name).status, ReleaseStatus::released);
        EXPECT_EQ(events.count(EventType::lost, name), 0U);
    }
}

void Stage::restart_owners() const {
    const std::vector<Server*> owners = redis->owners(key);
    for (Server* owner : owners) owner->kill();
    for (Server* owner : owners) owner->restart();
}

void Stage::crash_and_fail_over(Server& master) const {
    master.kill();
    redis->proxy(redis->index_of(master)).cut();
    redis->heal();
    redis->failover(key);
}

}  // namespace redlock::test
