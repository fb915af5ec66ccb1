set(release_1_1 5061a5bd0e81f2164e4d465fe4b7519dce2a895f)
set(old ${CMAKE_CURRENT_BINARY_DIR}/release_1_1)

# The files have the commit's time, so unpacking them again rebuilds nothing.
execute_process(
    COMMAND git archive --output=${old}.tar ${release_1_1} CMakeLists.txt cmake include src
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE failed ERROR_QUIET)
if(failed)
    message(STATUS "No git, or no release 1.1 in its history: the compatibility tests are left out")
    return()
endif()
file(ARCHIVE_EXTRACT INPUT ${old}.tar DESTINATION ${old}/source)

# A project of its own, with the system's compiler and none of this build's flags. Its paths are
# relative to ccache, so all build directories share one set of objects.
include(ExternalProject)
ExternalProject_Add(compat_puppet_1_1
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/release_1_1
    PREFIX ${old}
    BINARY_DIR ${old}/build
    CMAKE_ARGS -DRELEASE_SOURCE=${old}/source -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=
        -DCMAKE_EXE_LINKER_FLAGS= -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${CMAKE_CURRENT_BINARY_DIR}/../puppet
    CMAKE_CACHE_ARGS
        "-DCMAKE_CXX_COMPILER_LAUNCHER:STRING=${CMAKE_CXX_COMPILER_LAUNCHER}"
        "-DCMAKE_PREFIX_PATH:STRING=${CMAKE_PREFIX_PATH}"
    BUILD_COMMAND ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${old}
        ${CMAKE_COMMAND} --build . --parallel 1
    INSTALL_COMMAND ""
    LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)
ExternalProject_Add_StepDependencies(compat_puppet_1_1 build
    ${CMAKE_CURRENT_SOURCE_DIR}/../puppet/lock_orders.cpp
    ${CMAKE_CURRENT_SOURCE_DIR}/../puppet/main.cpp
    ${CMAKE_CURRENT_SOURCE_DIR}/../puppet/orders.hpp
    ${CMAKE_CURRENT_SOURCE_DIR}/release_1_1/CMakeLists.txt)

redlock_add_test(compat_test compat_test.cpp FILTERS *on_quorum*)
target_link_libraries(compat_test PRIVATE puppet)
add_dependencies(compat_test compat_puppet_1_1)
