# Reads the version from <redlock/version.hpp> into `variable`.
function(redlock_read_version variable)
    set(header ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../include/redlock/version.hpp)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(STRINGS ${header} lines REGEX "^#define REDLOCK_VERSION_(MAJOR|MINOR|PATCH) ")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(JOIN numbers "." version)
    set(${variable} ${version} PARENT_SCOPE)
endfunction()
