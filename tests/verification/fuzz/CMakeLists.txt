option(REDLOCK_FUZZ "Link the fuzz targets with libFuzzer, as tests/verification/fuzz/run does" OFF)

if(REDLOCK_FUZZ)
    add_executable(fuzz_url url.cpp)
    add_executable(fuzz_replies replies.cpp)
    target_link_options(fuzz_url PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_replies PRIVATE -fsanitize=fuzzer)
else()
    # Random bytes make no URL, so that target is only compiled. tests/unit has its properties.
    add_library(fuzz_url OBJECT url.cpp)
    add_executable(fuzz_replies replies.cpp seeded_main.cpp)
    add_test(NAME seeded_replies COMMAND fuzz_replies)
    set_tests_properties(seeded_replies PROPERTIES LABELS fuzz TIMEOUT 300)
endif()

foreach(target fuzz_url fuzz_replies)
    target_link_libraries(${target} PRIVATE redlock_objects)
    redlock_warnings(${target})
endforeach()
