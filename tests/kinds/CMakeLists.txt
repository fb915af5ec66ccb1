redlock_add_test(kinds_test
    async_test.cpp
    hand_off_test.cpp
    multi_mutex_test.cpp
    once_per_period_test.cpp
    pool_test.cpp
    queue_test.cpp
    scene.cpp
    shares_test.cpp
    SHARDS 8)
