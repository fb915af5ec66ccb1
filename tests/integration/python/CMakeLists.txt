if(NOT TARGET redlock_python OR NOT TARGET redlock::c)
    return()
endif()

enable_language(C)
add_executable(python_peer_c peer.c)
set_target_properties(python_peer_c PROPERTIES C_STANDARD 99)
target_link_libraries(python_peer_c PRIVATE redlock::c)
redlock_warnings(python_peer_c)

add_executable(python_peer_cpp peer.cpp)
target_link_libraries(python_peer_cpp PRIVATE redlock::redlock)
redlock_warnings(python_peer_cpp)

add_test(NAME python_test COMMAND ${PROJECT_SOURCE_DIR}/examples/with-servers 3
    ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python_test PROPERTIES LABELS python TIMEOUT 300 ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;REDLOCK_TEST_PEERS=${CMAKE_CURRENT_BINARY_DIR}")
