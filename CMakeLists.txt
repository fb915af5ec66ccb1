cmake_minimum_required(VERSION 3.22)

include(cmake/Version.cmake)
redlock_read_version(redlock_version)
project(redlock
    VERSION ${redlock_version}
    DESCRIPTION "Distributed locks on Redis for C++17"
    LANGUAGES CXX)

include(GNUInstallDirs)
include(cmake/Abi.cmake)

find_package(Threads REQUIRED)
include(cmake/RedlockHiredis.cmake)
if(NOT TARGET redlock::hiredis)
    message(FATAL_ERROR "redlock needs hiredis 0.14 or later. Install it (libhiredis-dev on "
        "Debian and Ubuntu), add its prefix to CMAKE_PREFIX_PATH, or add it to your project "
        "before redlock.")
endif()
find_package(OpenSSL 1.1.1 QUIET)

option(REDLOCK_TLS "Support rediss:// URLs, through OpenSSL" ${OpenSSL_FOUND})
option(REDLOCK_BUILD_EXTRAS "Build the command and the components whose libraries are found" ON)
# The tests and the examples start their processes with calls that only Linux has.
set(developed_here OFF)
if(PROJECT_IS_TOP_LEVEL AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(developed_here ON)
endif()
option(REDLOCK_BUILD_TESTS "Build the tests" ${developed_here})
option(REDLOCK_BUILD_EXAMPLES "Build the examples" ${developed_here})
option(REDLOCK_BUILD_BENCHMARKS "Build the benchmarks, with the tests" OFF)
option(REDLOCK_BUILD_PYTHON "Build the Python package, with pybind11" OFF)
option(REDLOCK_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(REDLOCK_WERROR "Treat compiler warnings as errors" OFF)

if(REDLOCK_TLS)
    find_package(OpenSSL 1.1.1 REQUIRED)
endif()
if(REDLOCK_BUILD_EXTRAS)
    find_package(CLI11 CONFIG QUIET)
    find_package(prometheus-cpp CONFIG QUIET)
    include(cmake/RedlockLua.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# Named on every command line, so that clang-tidy parses the code as the compiler does.
if(NOT DEFINED CMAKE_CXX_STANDARD OR CMAKE_CXX_STANDARD MATCHES "^(98|11|14)$")
    set(CMAKE_CXX_STANDARD 17)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

function(redlock_warnings target)
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${REDLOCK_WERROR}>:-Werror>)
endfunction()

add_subdirectory(src)

# A parent project builds the extras only if it uses or installs them.
set(only_if_used "")
if(NOT PROJECT_IS_TOP_LEVEL AND NOT REDLOCK_INSTALL)
    set(only_if_used EXCLUDE_FROM_ALL)
endif()
if(REDLOCK_BUILD_EXTRAS)
    add_subdirectory(src/c ${only_if_used})
endif()
if(REDLOCK_BUILD_EXTRAS AND CLI11_FOUND)
    add_subdirectory(src/cli ${only_if_used})
endif()
if(REDLOCK_BUILD_EXTRAS AND prometheus-cpp_FOUND)
    add_subdirectory(src/prometheus ${only_if_used})
endif()
if(TARGET redlock::lua)
    add_subdirectory(src/testing ${only_if_used})
endif()
if(REDLOCK_BUILD_PYTHON)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
    add_subdirectory(python)
endif()
foreach(extra "cli;the command;CLI11" "prometheus;redlock::prometheus;prometheus-cpp"
        "testing;redlock::testing;Lua 5.1")
    list(POP_FRONT extra target title needs)
    if(REDLOCK_BUILD_EXTRAS AND NOT TARGET redlock_${target})
        message(STATUS "redlock leaves out ${title}, since ${needs} was not found")
    endif()
endforeach()

# Gives a test or an example standalone Asio with its coroutines, which Asio 1.22 does not know that
# clang has.
find_path(REDLOCK_ASIO_INCLUDE_DIR asio/post.hpp)
function(redlock_use_asio target)
    target_include_directories(${target} SYSTEM PRIVATE ${REDLOCK_ASIO_INCLUDE_DIR})
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_compile_definitions(${target} PRIVATE ASIO_HAS_CO_AWAIT=1)
    # Clang 14 cannot assemble Asio's coroutines with this check of UBSan's.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endfunction()

if(REDLOCK_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(REDLOCK_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(REDLOCK_INSTALL)
    include(cmake/Install.cmake)
endif()
