# The inner layers are not exported, so this links their objects, and not the fixture.
add_executable(logic_test job_votes_test.cpp logic_test.cpp property_test.cpp subscriber_test.cpp
    tenure_test.cpp)
target_include_directories(logic_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(logic_test PRIVATE redlock_objects GTest::gtest_main)
redlock_warnings(logic_test)
add_test(NAME logic_test COMMAND logic_test)
set_tests_properties(logic_test PROPERTIES LABELS unit TIMEOUT 300)

add_executable(engine_test engine_test.cpp)
target_include_directories(engine_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(engine_test PRIVATE redlock_objects GTest::gtest_main)
redlock_warnings(engine_test)
add_test(NAME engine_test COMMAND engine_test)
set_tests_properties(engine_test PROPERTIES LABELS unit TIMEOUT 300)

redlock_add_test(bad_reply_test bad_reply_test.cpp)
