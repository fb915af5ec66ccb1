# Builds the puppet on release 1.0 alone, whose files are in RELEASE_SOURCE.
cmake_minimum_required(VERSION 3.22)
project(compat_puppet_1_0 CXX)

find_package(Threads REQUIRED)
set(REDLOCK_TLS OFF CACHE BOOL "")
add_subdirectory(${RELEASE_SOURCE} redlock EXCLUDE_FROM_ALL)

add_executable(compat_puppet_1_0 ../puppet_main.cpp)
target_compile_definitions(compat_puppet_1_0 PRIVATE REDLOCK_RELEASE_1_0)
target_link_libraries(compat_puppet_1_0 PRIVATE redlock::redlock Threads::Threads)
