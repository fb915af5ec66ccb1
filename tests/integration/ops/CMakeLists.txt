redlock_add_test(inspection_test inspection_test.cpp diagnosis_test.cpp)

if(TARGET redlock_cli)
    redlock_add_test(command_test command_test.cpp command_watch_test.cpp deadlock_test.cpp
        run_test.cpp text_test.cpp
        FILTERS Jobs.* Deadlines.* Deadlock* "*.DescendantsOutside*:*.ItsGuard*")
    # POSIX can neither adopt an orphan nor rename a process.
    if(REDLOCK_POSIX)
        set_tests_properties(command_test.DescendantsOutside.ItsGuard PROPERTIES DISABLED ON)
    endif()
    target_link_libraries(command_test PRIVATE redlock_cli_text puppet)
    target_compile_definitions(command_test PRIVATE REDLOCK_COMMAND="$<TARGET_FILE:redlock_cli>"
        REDLOCK_COMMAND_MANUAL="${PROJECT_SOURCE_DIR}/docs/command.md")
    add_dependencies(command_test redlock_cli)
endif()

if(TARGET redlock_prometheus)
    redlock_add_test(metrics_test metrics_test.cpp)
    target_link_libraries(metrics_test PRIVATE redlock::prometheus)
endif()

find_program(PROMTOOL promtool)
if(PROMTOOL)
    add_test(NAME alert_rules
        COMMAND ${PROMTOOL} test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)
    set_tests_properties(alert_rules PROPERTIES LABELS ops)
endif()

find_program(PROMETHEUS prometheus)
if(PROMETHEUS AND PROMTOOL AND REDLOCK_BUILD_EXAMPLES AND TARGET redlock_prometheus
        AND TARGET prometheus-cpp::pull)
    redlock_add_test(scrape_test scrape_test.cpp)
    target_compile_definitions(scrape_test PRIVATE
        PROMETHEUS="${PROMETHEUS}"
        PROMTOOL="${PROMTOOL}"
        METRICS_EXAMPLE="$<TARGET_FILE:example_metrics>"
        ALERT_RULES="${PROJECT_SOURCE_DIR}/docs/alerts.yml")
    add_dependencies(scrape_test example_metrics)
endif()
