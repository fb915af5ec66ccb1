add_library(redlock_test_support STATIC
    admin.cpp certificates.cpp cluster.cpp command_log.cpp deployment.cpp descriptor.cpp
    eventually.cpp files.cpp port.cpp process.cpp proxy.cpp sentinel.cpp server.cpp socket.cpp
    text.cpp)
redlock_warnings(redlock_test_support)
target_include_directories(redlock_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlock_test_support
    PUBLIC redlock::redlock Threads::Threads
    PRIVATE redlock::hiredis)
target_compile_definitions(redlock_test_support PRIVATE
    REDLOCK_TEST_MANUAL="${PROJECT_SOURCE_DIR}/docs/deployments.md"
    REDLOCK_TEST_TLS=$<BOOL:${REDLOCK_TLS}>)
