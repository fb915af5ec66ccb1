# ../compat builds puppet_1_1 from the same sources, into this directory.
add_executable(puppet_today host_orders.cpp lock_orders.cpp main.cpp)
target_link_libraries(puppet_today PRIVATE suite_any_lock)
redlock_warnings(puppet_today)

add_library(puppet STATIC puppet.cpp)
target_link_libraries(puppet PUBLIC redlock_test_support PRIVATE GTest::gtest)
target_compile_definitions(puppet PRIVATE REDLOCK_PUPPET_STEM="${CMAKE_CURRENT_BINARY_DIR}/puppet_")
redlock_warnings(puppet)
add_dependencies(puppet puppet_today)
