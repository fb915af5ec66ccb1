find_package(benchmark REQUIRED)

add_library(redlock_baseline STATIC baseline.cpp)
target_link_libraries(redlock_baseline PUBLIC redlock::hiredis)
redlock_warnings(redlock_baseline)
# For the library's scripts, which it can send by hand.
target_include_directories(redlock_baseline PRIVATE
    $<TARGET_PROPERTY:redlock_objects,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(redlock_workload
    backlog.cpp contend.cpp delay.cpp event_loop.cpp hold.cpp library.cpp quorum.cpp semaphore.cpp
    straggler.cpp workload.cpp)
target_link_libraries(redlock_workload PRIVATE redlock::redlock redlock_baseline Threads::Threads)
redlock_warnings(redlock_workload)

# redis-plus-plus is compared where it is installed.
find_package(redis++ CONFIG QUIET)
target_compile_definitions(redlock_workload PRIVATE WITH_REDIS_PLUS_PLUS=$<BOOL:${redis++_FOUND}>)
target_link_libraries(redlock_workload PRIVATE $<$<BOOL:${redis++_FOUND}>:redis++::redis++>)

add_executable(redlock_micro micro.cpp)
target_link_libraries(redlock_micro PRIVATE redlock::redlock redlock_baseline benchmark::benchmark)
redlock_warnings(redlock_micro)
