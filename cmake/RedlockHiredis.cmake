# Defines redlock::hiredis if hiredis is found. The installed package includes this file too,
# because users of the static library link hiredis themselves.
if(TARGET redlock::hiredis)
    return()
endif()

if(NOT TARGET hiredis::hiredis)
    find_package(hiredis CONFIG QUIET)
endif()

if(TARGET hiredis::hiredis)
    set(redlock_found_hiredis hiredis::hiredis)
else()
    # Version 0.14 comes without a CMake target.
    find_path(REDLOCK_HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
    find_library(REDLOCK_HIREDIS_LIBRARY hiredis)
    mark_as_advanced(REDLOCK_HIREDIS_INCLUDE_DIR REDLOCK_HIREDIS_LIBRARY)
    if(NOT REDLOCK_HIREDIS_INCLUDE_DIR OR NOT REDLOCK_HIREDIS_LIBRARY)
        return()
    endif()
    set(redlock_found_hiredis redlock::hiredis_library)
    add_library(redlock::hiredis_library UNKNOWN IMPORTED)
    set_target_properties(redlock::hiredis_library PROPERTIES
        IMPORTED_LOCATION "${REDLOCK_HIREDIS_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${REDLOCK_HIREDIS_INCLUDE_DIR}")
endif()

# A program has room for one hiredis. So the project's own wins, even if it is added after redlock.
add_library(redlock::hiredis INTERFACE IMPORTED)
set(redlock_own_hiredis $<IF:$<TARGET_EXISTS:hiredis>,hiredis,${redlock_found_hiredis}>)
# A target of that name may also be an ExternalProject, which cannot be linked.
set(redlock_is_external $<STREQUAL:$<TARGET_PROPERTY:${redlock_own_hiredis},TYPE>,UTILITY>)
set(redlock_used_hiredis $<IF:${redlock_is_external},${redlock_found_hiredis},${redlock_own_hiredis}>)
target_link_libraries(redlock::hiredis INTERFACE ${redlock_used_hiredis})
# Its headers are C, and draw warnings in C++.
set_property(TARGET redlock::hiredis PROPERTY INTERFACE_SYSTEM_INCLUDE_DIRECTORIES
    $<TARGET_PROPERTY:${redlock_used_hiredis},INTERFACE_INCLUDE_DIRECTORIES>)
