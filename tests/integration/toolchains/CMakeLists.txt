# The script beside this file builds the programs. This tells clang-tidy that one is C++20.
add_library(toolchains_coroutine OBJECT EXCLUDE_FROM_ALL coroutine.cpp)
target_link_libraries(toolchains_coroutine PRIVATE redlock::redlock)
target_compile_features(toolchains_coroutine PRIVATE cxx_std_20)
