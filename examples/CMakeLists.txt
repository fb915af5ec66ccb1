function(redlock_add_example name)
    add_executable(example_${name} ${name}.cpp)
    set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(example_${name} PRIVATE redlock::redlock Threads::Threads ${ARGN})
    redlock_warnings(example_${name})
endfunction()

# An example passes if it prints the expected text, and neither reports a failure nor exits with one.
function(redlock_test_example name servers expected)
    if(REDLOCK_BUILD_TESTS)
        add_test(NAME Example.${name}
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-servers ${servers}
                sh -c "\"$0\" && echo succeeded" $<TARGET_FILE:example_${name}>)
        set_tests_properties(Example.${name} PROPERTIES
            LABELS examples TIMEOUT 120 PASS_REGULAR_EXPRESSION "${expected}.*\nsucceeded\n")
    endif()
endfunction()

foreach(name flash_sale leader_election long_job partitions quorum reentrant scheduled_job
        scoped_lock transfer vendor_limit)
    redlock_add_example(${name})
endforeach()

redlock_test_example(flash_sale 1 "no lock [^\n]*oversold.*the store refused.*64 segments")
redlock_test_example(leader_election 1 "leads.*crashes.*leads.*crashes.*leads")
redlock_test_example(long_job 1 "stopped at page")
redlock_test_example(partitions 1 "a has 32.*a has 1[01], b has 1[01], c has 1[01].*a has 16, c has 16")
redlock_test_example(quorum 5 "3 of 5 servers: locked again")
redlock_test_example(reentrant 1 "camera.*lens.*tripod")
redlock_test_example(scheduled_job 1 "6 runs in 6 different periods.*jammed")
redlock_test_example(scoped_lock 1 "stayed busy.*got the lock")
redlock_test_example(transfer 1 "shop 700, supplier 1300")
redlock_test_example(vendor_limit 1 "at most [2-5] at once")

if(TARGET redlock::c)
    enable_language(C)
    add_executable(example_from_c from_c.c)
    set_target_properties(example_from_c PROPERTIES OUTPUT_NAME from_c C_STANDARD 99)
    target_link_libraries(example_from_c PRIVATE redlock::c)
    redlock_warnings(example_from_c)
    redlock_test_example(from_c 1 "locked with token [1-9].*stayed busy.*held to the end")
endif()

if(TARGET redlock_python)
    add_custom_target(example_from_python DEPENDS redlock_python)
    if(REDLOCK_BUILD_TESTS)
        add_test(NAME Example.from_python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-servers 1
            ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/from_python.py)
        set_tests_properties(Example.from_python PROPERTIES
            LABELS examples TIMEOUT 120 PASS_REGULAR_EXPRESSION "^15 sold, 5 refused\n$"
            ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
    endif()
endif()

if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    redlock_add_example(coroutine)
    target_compile_features(example_coroutine PRIVATE cxx_std_20)
    redlock_test_example(coroutine 1 "guest 2 leaves.*books seat 2")

    if(REDLOCK_ASIO_INCLUDE_DIR)
        redlock_add_example(order_service)
        redlock_use_asio(example_order_service)
        redlock_test_example(order_service 1 "23 sold, 7 refused")
    endif()
endif()

if(TARGET redlock_prometheus AND TARGET prometheus-cpp::pull)
    redlock_add_example(metrics redlock_prometheus prometheus-cpp::pull)
    redlock_test_example(metrics 1 "outcome=.acquired.. 10")
endif()
