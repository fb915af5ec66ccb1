# One source, on each Asio that is installed.
if(REDLOCK_ASIO_INCLUDE_DIR)
    redlock_add_test(asio_test asio_test.cpp)
    redlock_use_asio(asio_test)
    target_compile_definitions(asio_test PRIVATE WITH_BOOST=0)
endif()

# The two share all their code, so only g++ builds the second: Boost 1.74 has no coroutines on clang.
find_path(REDLOCK_BOOST_INCLUDE_DIR boost/asio/post.hpp)
if(REDLOCK_BOOST_INCLUDE_DIR AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    redlock_add_test(boost_asio_test asio_test.cpp)
    target_include_directories(boost_asio_test SYSTEM PRIVATE ${REDLOCK_BOOST_INCLUDE_DIR})
    target_compile_features(boost_asio_test PRIVATE cxx_std_20)
    target_compile_definitions(boost_asio_test PRIVATE WITH_BOOST=1)
endif()
