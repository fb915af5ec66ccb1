cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(redlock REQUIRED COMPONENTS c)
add_executable(consumer ../../../../examples/from_c.c)
target_link_libraries(consumer PRIVATE redlock::c)
