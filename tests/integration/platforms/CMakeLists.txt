# These matter most on the POSIX back end, but hold on both.
if(TARGET redlock_cli)
    redlock_add_test(tracking_test tracking_test.cpp)
    target_compile_definitions(tracking_test PRIVATE REDLOCK_COMMAND="$<TARGET_FILE:redlock_cli>")
    add_dependencies(tracking_test redlock_cli)
endif()
