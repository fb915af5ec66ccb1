# Defines redlock::hiredis if hiredis is found. The installed package includes this file too,
# because users of the static library link hiredis themselves.
if(TARGET redlock::hiredis)
    return()
endif()

if(NOT TARGET hiredis::hiredis)
    find_package(hiredis CONFIG QUIET)
endif()

if(TARGET hiredis::hiredis)
    add_library(redlock::hiredis INTERFACE IMPORTED)
    target_link_libraries(redlock::hiredis INTERFACE hiredis::hiredis)
    return()
endif()

# Version 0.14 comes without a CMake target.
find_path(REDLOCK_HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
find_library(REDLOCK_HIREDIS_LIBRARY hiredis)
mark_as_advanced(REDLOCK_HIREDIS_INCLUDE_DIR REDLOCK_HIREDIS_LIBRARY)
if(REDLOCK_HIREDIS_INCLUDE_DIR AND REDLOCK_HIREDIS_LIBRARY)
    add_library(redlock::hiredis UNKNOWN IMPORTED)
    set_target_properties(redlock::hiredis PROPERTIES
        IMPORTED_LOCATION "${REDLOCK_HIREDIS_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${REDLOCK_HIREDIS_INCLUDE_DIR}")
endif()
