find_package(GTest REQUIRED)

# redlock_add_test(<target> <source>... [SHARDS <n> | FILTERS <filter>...] [TIMEOUT <seconds>])
#
# Builds a GoogleTest program and registers it with CTest, labelled with its directory's name.
# Its cases run in one process, so that they can share servers. SHARDS deals them out over n
# processes. FILTERS makes a process for each positive filter, and one more for all other cases.
function(redlock_add_test target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "SHARDS;TIMEOUT" "FILTERS")
    add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${target} PRIVATE redlock_test_support GTest::gtest_main)
    redlock_warnings(${target})

    set(tests ${target})
    if(arg_SHARDS)
        set(tests "")
        math(EXPR last "${arg_SHARDS} - 1")
        foreach(shard RANGE ${last})
            add_test(NAME ${target}.${shard}
                COMMAND ${CMAKE_COMMAND} -E env GTEST_TOTAL_SHARDS=${arg_SHARDS}
                        GTEST_SHARD_INDEX=${shard} $<TARGET_FILE:${target}>)
            list(APPEND tests ${target}.${shard})
        endforeach()
    elseif(arg_FILTERS)
        foreach(filter IN LISTS arg_FILTERS)
            string(REGEX MATCHALL "[A-Za-z0-9_]+" words "${filter}")
            list(JOIN words "." suffix)
            add_test(NAME ${target}.${suffix} COMMAND ${target} --gtest_filter=${filter})
            list(APPEND tests ${target}.${suffix})
        endforeach()
        list(JOIN arg_FILTERS ":" filtered)
        add_test(NAME ${target} COMMAND ${target} --gtest_filter=-${filtered})
    else()
        add_test(NAME ${target} COMMAND ${target})
    endif()

    if(NOT arg_TIMEOUT)
        set(arg_TIMEOUT 300)
    endif()
    get_filename_component(label ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    set_tests_properties(${tests} PROPERTIES LABELS ${label} TIMEOUT ${arg_TIMEOUT})
endfunction()

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    */CMakeLists.txt integration/*/CMakeLists.txt verification/*/CMakeLists.txt)
foreach(list IN LISTS lists)
    get_filename_component(directory ${list} DIRECTORY)
    if(REDLOCK_BUILD_BENCHMARKS OR NOT directory STREQUAL "benchmarks")
        add_subdirectory(${directory})
    endif()
endforeach()
