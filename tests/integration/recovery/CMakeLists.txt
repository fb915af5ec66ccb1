# Each test waits out a grace, so they are spread over many processes.
redlock_add_test(recovery_test
    ../suite/events.cpp stage.cpp
    cut_off_test.cpp eviction_test.cpp failover_test.cpp job_test.cpp loss_test.cpp
    restart_test.cpp
    SHARDS 8)
target_link_libraries(recovery_test PRIVATE suite_any_lock deployment_exercise)
