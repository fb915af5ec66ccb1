if(TARGET redlock::testing)
    redlock_add_test(testing_server_test server_test.cpp)
    target_link_libraries(testing_server_test PRIVATE redlock::testing)
endif()
