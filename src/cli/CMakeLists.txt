# A library of its own, so that the tests can call it.
add_library(redlock_cli_text OBJECT advice.cpp duration.cpp pasted.cpp text.cpp)
target_include_directories(redlock_cli_text INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}
    PUBLIC ${PROJECT_SOURCE_DIR}/src)
redlock_warnings(redlock_cli_text)

add_executable(redlock_cli
    arguments.cpp deadline.cpp descendants.cpp guard.cpp job.cpp main.cpp manual.cpp nesting.cpp
    report.cpp run.cpp signals.cpp waiter.cpp watch.cpp)
target_sources(redlock_cli PRIVATE
    $<IF:$<BOOL:${REDLOCK_POSIX}>,system_posix.cpp,system_linux.cpp>
    $<IF:$<PLATFORM_ID:Darwin>,processes_macos.cpp,processes_proc.cpp>)
set_target_properties(redlock_cli PROPERTIES OUTPUT_NAME redlock)
target_link_libraries(redlock_cli PRIVATE
    redlock_cli_text redlock::redlock CLI11::CLI11 Threads::Threads)
set_source_files_properties(arguments.cpp PROPERTIES
    COMPILE_DEFINITIONS REDLOCK_VERSION="${PROJECT_VERSION}")
redlock_warnings(redlock_cli)

# The command writes its own man page and completions, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    foreach(format man bash zsh fish)
        add_custom_command(OUTPUT manual.${format} DEPENDS redlock_cli
            COMMAND redlock_cli --generate ${format} > manual.${format})
    endforeach()
    add_custom_target(redlock_cli_manual ALL DEPENDS manual.man manual.bash manual.zsh manual.fish)
endif()
