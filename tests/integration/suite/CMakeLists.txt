add_library(suite_any_lock OBJECT any_lock.cpp)
redlock_warnings(suite_any_lock)
target_link_libraries(suite_any_lock PUBLIC redlock_test_support)

# A process for each deployment and group, so that each starts only the servers that it uses.
set(filters "Quorum.*:RestartGuard.*" "*.TenThousandClients*")
set(topologies single quorum tls least_acl sentinel cluster)
if(TARGET redlock::testing)
    list(APPEND topologies in_process)
endif()
foreach(topology IN LISTS topologies)
    list(APPEND filters "Timed/*on_${topology}" "Quick/*on_${topology}")
    if(NOT topology STREQUAL "least_acl")
        list(APPEND filters "Proxied/*on_${topology}")
    endif()
endforeach()

redlock_add_test(suite
    events.cpp fixtures.cpp tape.cpp
    acquire_test.cpp async_lease_test.cpp callback_test.cpp input_test.cpp lease_test.cpp network_test.cpp
    holders_test.cpp ownership_test.cpp process_test.cpp quorum_test.cpp shares_test.cpp
    succession_test.cpp
    FILTERS ${filters})
target_link_libraries(suite PRIVATE puppet suite_any_lock)
