# Gives a library the name and the exports that it has when it is shared.
function(redlock_set_abi target)
    # A minor release may append fields to the structs that programs pass to the library, so each
    # has a soname of its own.
    set_target_properties(${target} PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

    # Apple's linker takes no version script, and its own export list warns of each hidden symbol
    # that a pattern matches. There, hidden visibility alone keeps the inner layers private.
    if(BUILD_SHARED_LIBS AND NOT APPLE)
        set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
        target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
        set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
    endif()
endfunction()
