# A user's project. It finds an installed redlock, or is added to a project that builds redlock.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
    find_package(redlock 1.0 REQUIRED ${COMPONENTS})
    find_package(redlock 1.0 REQUIRED)  # A second search must do no harm.
endif()

if(REDLOCK_BUILD_TESTS OR REDLOCK_BUILD_EXAMPLES OR CMAKE_BUILD_TYPE)
    message(FATAL_ERROR "redlock acts as if it were the top-level project")
endif()

# As ExternalProject_Add(hiredis) would. This is no library, so redlock must not link it.
add_custom_target(hiredis)

# By way of a shared library, which only position-independent code can go into.
add_library(service SHARED service.cpp)
target_link_libraries(service PRIVATE redlock::redlock)
target_compile_options(service PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE service)

if(COMPONENTS STREQUAL "testing")
    add_executable(unit_test unit_test.cpp)
    target_link_libraries(unit_test PRIVATE redlock::testing)
endif()

if(TARGET redlock::prometheus AND COMPONENTS)
    add_executable(metered metered.cpp)
    target_link_libraries(metered PRIVATE redlock::prometheus)
endif()
