#include "deployment/cluster.hpp"

#include "fixture.hpp"

namespace redlock::detail {
namespace {

class ClusterTest : public EngineTest {
protected:
    ClusterTest() : EngineTest{"redis+cluster://a"} {}
};

TEST_F(ClusterTest, ForgetsTheNodesThatHaveLeft) {
    auto& cluster = static_cast<Cluster&>(deployment.route(0));
    for (int generation = 0; generation < 50; ++generation) {
        master = "node" + std::to_string(generation);
        cluster.find_masters([](const auto&, const auto&) {});
        run(200ms);
        run(10ms);
        ASSERT_EQ(cluster.node_for(0), &cluster.node_at({master, 6379}));
        ASSERT_LE(cluster.known_nodes(), 2U) << "the seed and the master";
        ASSERT_LE(runtime.open_streams().size(), 2U);
    }
}

}  // namespace
}  // namespace redlock::detail
