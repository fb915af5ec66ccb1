if(NOT TARGET redlock_model)
    message(STATUS "No Lua 5.1 (liblua5.1-0-dev): the simulation is left out")
    return()
endif()

add_library(simulation STATIC
    checker.cpp network.cpp plan.cpp process.cpp scripts.cpp server.cpp simulation.cpp user.cpp)
target_include_directories(simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulation PUBLIC redlock_objects redlock_model)
redlock_warnings(simulation)

add_executable(simulate main.cpp)
target_link_libraries(simulate PRIVATE simulation redlock_objects)
redlock_warnings(simulate)

redlock_add_test(sim_model_test model_test.cpp)
target_link_libraries(sim_model_test PRIVATE simulation redlock_objects)
target_compile_definitions(sim_model_test PRIVATE
    REDLOCK_OTHER_LUA="${CMAKE_CURRENT_SOURCE_DIR}/other_lua.lua")

set(seeds_per_shard 500)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    set(seeds_per_shard 100)
endif()
foreach(shard RANGE 3)
    math(EXPR first "${shard} * ${seeds_per_shard}")
    add_test(NAME simulate.${shard} COMMAND simulate ${first} ${seeds_per_shard})
    set_tests_properties(simulate.${shard} PROPERTIES LABELS sim TIMEOUT 600)
endforeach()

# Rare runs: a place that is left while its acquire waits at a gate; releases that are repeated
# beside a later holder of their seat or job; claims that come back; servers that offer different
# permits or periods; waiters that chase seats, or whose time ends between two; and a set of names
# that one server of a quorum has refused.
foreach(seed 18152 23007 23315 38441 68457 93043 107634 136255 172492 205057 327498 334328 336590)
    add_test(NAME simulate.seed_${seed} COMMAND simulate ${seed} 1)
    set_tests_properties(simulate.seed_${seed} PROPERTIES LABELS sim)
endforeach()
