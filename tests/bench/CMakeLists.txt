find_package(benchmark REQUIRED)

add_library(redlock_baseline STATIC baseline.cpp)
target_link_libraries(redlock_baseline PUBLIC redlock::hiredis)
redlock_warnings(redlock_baseline)

add_executable(redlock_workload workload.cpp contend.cpp delay.cpp hold.cpp quorum.cpp)
target_link_libraries(redlock_workload PRIVATE redlock::redlock redlock_baseline Threads::Threads)
redlock_warnings(redlock_workload)

add_executable(redlock_micro micro.cpp)
target_link_libraries(redlock_micro PRIVATE redlock::redlock redlock_baseline benchmark::benchmark)
redlock_warnings(redlock_micro)
