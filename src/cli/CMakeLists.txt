# A library of its own, so that the tests can call it.
add_library(redlock_cli_text OBJECT duration.cpp text.cpp)
target_include_directories(redlock_cli_text INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
redlock_warnings(redlock_cli_text)

add_executable(redlock_cli arguments.cpp job.cpp main.cpp report.cpp run.cpp signals.cpp)
set_target_properties(redlock_cli PROPERTIES OUTPUT_NAME redlock)
target_link_libraries(redlock_cli PRIVATE
    redlock_cli_text redlock::redlock CLI11::CLI11 Threads::Threads)
set_source_files_properties(arguments.cpp PROPERTIES
    COMPILE_DEFINITIONS REDLOCK_VERSION="${PROJECT_VERSION}")
redlock_warnings(redlock_cli)
