if(TARGET redlock::c)
    redlock_add_test(c_test c_test.cpp)
    target_link_libraries(c_test PRIVATE redlock::c)
endif()
