file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(redlock_test_support STATIC ${sources})
target_include_directories(redlock_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(redlock_test_support PUBLIC redlock::redlock Threads::Threads PRIVATE hiredis)
