redlock_add_test(interop_test interop_test.cpp)
target_compile_definitions(interop_test PRIVATE REDLOCK_TEST_PEERS="${CMAKE_CURRENT_SOURCE_DIR}")
