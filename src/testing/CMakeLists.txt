# The keys and the scripts, without I/O. The simulation links these objects too.
add_library(redlock_model OBJECT collections.cpp lua.cpp resp.cpp store.cpp)
target_include_directories(redlock_model PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(redlock_model PUBLIC redlock::lua)

add_library(redlock_testing database.cpp listener.cpp server.cpp $<TARGET_OBJECTS:redlock_model>)
add_library(redlock::testing ALIAS redlock_testing)
target_include_directories(redlock_testing PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(redlock_testing PUBLIC redlock::redlock PRIVATE redlock::lua Threads::Threads)
set_target_properties(redlock_testing PROPERTIES EXPORT_NAME testing)
redlock_set_abi(redlock_testing)

foreach(target redlock_model redlock_testing)
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    if(NOT DEFINED CMAKE_UNITY_BUILD)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
    endif()
    redlock_warnings(${target})
endforeach()
