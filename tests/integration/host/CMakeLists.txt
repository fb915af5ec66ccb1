# A plugin with the library inside. It exports one name, so nothing else keeps it from unloading.
add_library(host_plugin MODULE plugin.cpp)
target_link_libraries(host_plugin PRIVATE redlock_objects)
target_link_options(host_plugin PRIVATE
    "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/plugin.map")
redlock_warnings(host_plugin)

add_executable(host_program program.cpp)
target_link_libraries(host_program PRIVATE redlock_objects)
target_compile_definitions(host_program PRIVATE REDLOCK_TEST_TLS=$<BOOL:${REDLOCK_TLS}>)
redlock_warnings(host_program)

redlock_add_test(host_test
    faults.cpp scenarios.cpp test_os.cpp
    backlog_test.cpp callback_test.cpp exclusion_test.cpp memory_test.cpp names_test.cpp
    program_test.cpp sweep_test.cpp thread_test.cpp
    FILTERS "Sweep.*" "MovingName.*" "SlowStep.*")
target_link_libraries(host_test PRIVATE redlock_objects)
string(REGEX MATCH "sanitize=thread" tsan "${CMAKE_CXX_FLAGS}")
target_compile_definitions(host_test PRIVATE
    REDLOCK_TEST_TSAN=$<BOOL:${tsan}>
    REDLOCK_HOST_PROGRAM="$<TARGET_FILE:host_program>"
    REDLOCK_HOST_PLUGIN="$<TARGET_FILE:host_plugin>")
add_dependencies(host_test host_program host_plugin)
# Linked as C++, clang's thread sanitizer brings an operator new that cannot be replaced.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND tsan)
    target_link_options(host_test PRIVATE --driver-mode=gcc)
    target_link_libraries(host_test PRIVATE stdc++ m)
endif()
