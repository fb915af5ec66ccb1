add_library(redlock_c redlock.cpp)
add_library(redlock::c ALIAS redlock_c)
set_target_properties(redlock_c PROPERTIES
    EXPORT_NAME c
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
target_include_directories(redlock_c PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(redlock_c PRIVATE redlock::redlock)
redlock_set_abi(redlock_c)
# Nothing that a C program lays out can change, so one soname serves all minor releases.
set_target_properties(redlock_c PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
redlock_warnings(redlock_c)

# The C compiler links a C program, and does not know that the static library needs these.
if(NOT BUILD_SHARED_LIBS)
    set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
    list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
    foreach(library IN LISTS runtime)
        target_link_libraries(redlock_c INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
    endforeach()
    set(redlock_cxx_runtime ${runtime} PARENT_SCOPE)
endif()
