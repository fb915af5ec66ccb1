cmake_minimum_required(VERSION 3.22)
project(test_package CXX)

find_package(redlock REQUIRED)
add_executable(test_package main.cpp)
target_link_libraries(test_package PRIVATE redlock::redlock)
