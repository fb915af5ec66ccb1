# Reads a file of src/locks into `variable`, with each "--#include NAME" replaced by that file.
function(redlock_read_lua variable name kind)
    set(path ${PROJECT_SOURCE_DIR}/src/locks/${name}.lua)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(REPLACE "@kind@" "${kind}" text "${text}")
    while(text MATCHES "--#include ([a-z_]+)( if it exists)?\n")
        set(line "${CMAKE_MATCH_0}")
        set(included "")
        if(NOT CMAKE_MATCH_2 OR EXISTS ${PROJECT_SOURCE_DIR}/src/locks/${CMAKE_MATCH_1}.lua)
            redlock_read_lua(included ${CMAKE_MATCH_1} "${kind}")
        endif()
        string(REPLACE "${line}" "${included}" text "${text}")
    endwhile()
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Makes the script `name` of an operation and a kind, without comments and indents.
function(redlock_embed_lua name operation kind)
    redlock_read_lua(source ${operation} "${kind}")
    string(PREPEND source "\n")
    string(REGEX REPLACE "\n *--[^\n]*" "" source "${source}")
    string(REGEX REPLACE "\r?\n[\r\n ]*" "\n" source "${source}")
    string(SHA1 digest "${source}")
    string(APPEND redlock_scripts
        "inline constexpr Script ${name}{R\"lua(${source})lua\", \"${digest}\"};\n\n")
    set(redlock_scripts "${redlock_scripts}" PARENT_SCOPE)
endfunction()

# Writes a header with the scripts that were embedded since the last one.
function(redlock_write_scripts header)
    set(redlock_scripts "" PARENT_SCOPE)
    file(CONFIGURE OUTPUT ${header} @ONLY CONTENT [[
#pragma once

#include "redis/request.hpp"

namespace redlock::detail::scripts {

@redlock_scripts@}  // namespace redlock::detail::scripts
]])
endfunction()
