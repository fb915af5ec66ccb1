# The program in the manual's page on elections.
set(page ${PROJECT_SOURCE_DIR}/docs/elections.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
if(NOT text MATCHES "```cpp\n(#include[^`]*)```")
    message(FATAL_ERROR "elections.md has no program. Has its markup changed?")
endif()
file(CONFIGURE OUTPUT graceful_stop.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
add_executable(graceful_stop ${CMAKE_CURRENT_BINARY_DIR}/graceful_stop.cpp)
target_link_libraries(graceful_stop PRIVATE redlock::redlock Threads::Threads)

redlock_add_test(election_test ../suite/events.cpp election_test.cpp recipes_test.cpp watch_test.cpp
    SHARDS 3)
target_compile_definitions(election_test PRIVATE GRACEFUL_STOP="$<TARGET_FILE:graceful_stop>")
add_dependencies(election_test graceful_stop)
