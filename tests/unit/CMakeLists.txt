# The inner layers are not exported, so this links their objects, and not the fixture.
add_executable(logic_test
    cycles_test.cpp
    diagnosis_rules_test.cpp
    handshake_test.cpp
    job_votes_test.cpp
    property_test.cpp
    reply_test.cpp
    server_error_test.cpp
    slot_test.cpp
    subscriber_test.cpp
    tenure_test.cpp
    timing_test.cpp
    url_test.cpp
    vote_test.cpp)
# GoogleTest takes longer to compile than all these take to run, so they are one unit by default.
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(logic_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_include_directories(logic_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(logic_test PRIVATE redlock_objects GTest::gtest_main)
redlock_warnings(logic_test)
add_test(NAME logic_test COMMAND logic_test)
set_tests_properties(logic_test PROPERTIES LABELS unit TIMEOUT 300)

file(GLOB engine_tests CONFIGURE_DEPENDS engine/*.cpp)
add_executable(engine_test ${engine_tests})
target_include_directories(engine_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(engine_test PRIVATE redlock_objects GTest::gtest_main)
redlock_warnings(engine_test)
add_test(NAME engine_test COMMAND engine_test)
set_tests_properties(engine_test PROPERTIES LABELS unit TIMEOUT 300)

redlock_add_test(bad_reply_test bad_reply_test.cpp)
