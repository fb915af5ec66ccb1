# Builds the puppet on release 1.1 alone, whose files are in RELEASE_SOURCE.
cmake_minimum_required(VERSION 3.22)
project(compat_puppet_1_1 CXX)

find_package(Threads REQUIRED)
set(REDLOCK_TLS OFF CACHE BOOL "")
set(REDLOCK_BUILD_EXTRAS OFF CACHE BOOL "")
add_subdirectory(${RELEASE_SOURCE} redlock EXCLUDE_FROM_ALL)

add_executable(puppet_1_1 ../../puppet/lock_orders.cpp ../../puppet/main.cpp)
target_compile_definitions(puppet_1_1 PRIVATE REDLOCK_PUPPET_1_1)
target_link_libraries(puppet_1_1 PRIVATE redlock::redlock Threads::Threads)
