add_library(deployment_exercise OBJECT exercise.cpp)
target_link_libraries(deployment_exercise PUBLIC redlock_test_support GTest::gtest)
redlock_warnings(deployment_exercise)

redlock_add_test(deployment_test
    access_test.cpp channels_test.cpp cluster_test.cpp failover_test.cpp other_servers_test.cpp
    sentinel_test.cpp server_state_test.cpp
    FILTERS Cluster.* Failover.*/sentinel Failover.*/cluster Everywhere.* ManyNames.*
        Sentinel.* SentinelsDisagree.* Fork.*)
redlock_add_test(guarantees_test guarantees_test.cpp SHARDS 4)
if(REDLOCK_TLS)
    redlock_add_test(tls_test tls_test.cpp)
else()
    redlock_add_test(tls_test no_tls_test.cpp)
endif()

foreach(target deployment_test guarantees_test tls_test)
    target_link_libraries(${target} PRIVATE deployment_exercise)
endforeach()
