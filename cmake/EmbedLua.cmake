# Joins files of src/locks into the script `name`, without their comments and indents.
function(redlock_embed_lua name)
    set(source "")
    foreach(part IN LISTS ARGN)
        set(path ${PROJECT_SOURCE_DIR}/src/locks/${part}.lua)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
        file(READ ${path} text)
        string(APPEND source "\n${text}")
    endforeach()
    string(REGEX REPLACE "\n *--[^\n]*" "" source "${source}")
    string(REGEX REPLACE "\r?\n[\r\n ]*" "\n" source "${source}")
    string(SHA1 digest "${source}")
    string(APPEND redlock_scripts
        "inline constexpr Script ${name}{R\"lua(${source})lua\", \"${digest}\"};\n\n")
    set(redlock_scripts "${redlock_scripts}" PARENT_SCOPE)
endfunction()

# Writes a header with every script embedded so far.
function(redlock_write_scripts header)
    file(CONFIGURE OUTPUT ${header} @ONLY CONTENT [[
#pragma once

#include "redis/request.hpp"

namespace redlock::detail::scripts {

@redlock_scripts@}  // namespace redlock::detail::scripts
]])
endfunction()
