redlock_add_test(kinds_test
    async_test.cpp
    crowd_test.cpp
    hand_over_between_clients_test.cpp
    job_test.cpp
    multi_mutex_test.cpp
    once_per_period_test.cpp
    pass_between_threads_test.cpp
    pool_test.cpp
    queue_test.cpp
    release_test.cpp
    scene.cpp
    shares_test.cpp
    SHARDS 8)

add_executable(kinds_quitter quitter_main.cpp)
target_link_libraries(kinds_quitter PRIVATE redlock::redlock)
redlock_warnings(kinds_quitter)
target_compile_definitions(kinds_test PRIVATE REDLOCK_QUITTER="$<TARGET_FILE:kinds_quitter>")
add_dependencies(kinds_test kinds_quitter)
