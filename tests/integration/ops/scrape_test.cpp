#include <gtest/gtest.h>

#include "support/eventually.hpp"
#include "support/server.hpp"

namespace redlock::test {
namespace {

TEST(Scrape, PrometheusReadsTheExampleAndEvaluatesTheRules) {
    const Server redis;
    Process example{{METRICS_EXAMPLE, "127.0.0.1:0"}, {{"REDLOCK_URL=" + redis.url()}}};
    const std::string greeting = example.read_line().value_or("");
    ASSERT_NE(greeting.find("serving"), std::string::npos);
    const std::string target = "127.0.0.1:" + greeting.substr(greeting.rfind(' ') + 1);

    const TempDir directory;
    write_file(directory.file("config.yml"),
               "global: {scrape_interval: 200ms, evaluation_interval: 200ms}\n"
               "rule_files: ['" ALERT_RULES
               "']\n"
               "scrape_configs: [{job_name: shop, static_configs: [{targets: ['" +
                   target + "']}]}]\n");
    const Port port;
    const Process prometheus{
        {PROMETHEUS, "--config.file=" + directory.file("config.yml"),
         "--storage.tsdb.path=" + directory.file("data"), "--web.listen-address=" + port.address()},
        {{}, false, directory.file("log")}};

    // `and on()` gives nothing unless every part gives something.
    const std::string query =
        "redis_lock_acquisitions_total{group='stock',outcome='acquired'} > 1"
        " and on() rate(redis_lock_wait_seconds_sum[1m]) > 0"
        " and on() histogram_quantile(0.5, redis_lock_hold_seconds_bucket) > 0.01"
        " and on() redis_lock_server_up{server='" +
        redis.address() +
        "'} == 1"
        " and on() redis_lock:oldest_hold_age:seconds < 60"
        " and on() absent(ALERTS)";
    Finished answer;
    const auto answered = [&] {
        answer = run({PROMTOOL, "query", "instant", "http://" + port.address(), query},
                     {{"NO_PROXY=127.0.0.1"}, true});
        return answer.status == 0 && answer.output.find("job=\"shop\"") != std::string::npos;
    };
    EXPECT_TRUE(eventually(answered, 4 * patience))
        << answer.output << read_file(directory.file("log"));
}

}  // namespace
}  // namespace redlock::test
