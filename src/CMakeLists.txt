include(${PROJECT_SOURCE_DIR}/cmake/EmbedLua.cmake)

foreach(kind mutex recursive shares period once)
    foreach(operation acquire renew fence reclaim release places succeed)
        redlock_embed_lua(${kind}_${operation} ${operation} ${kind})
    endforeach()
endforeach()
redlock_embed_lua(inspect inspect "")
redlock_embed_lua(force_release force_release "")
redlock_embed_lua(memory memory "")
redlock_write_scripts(${CMAKE_CURRENT_BINARY_DIR}/locks/scripts.hpp)
redlock_embed_lua(clock clock "")
redlock_embed_lua(life life "")
redlock_embed_lua(publish_token publish_token "")
redlock_write_scripts(${CMAKE_CURRENT_BINARY_DIR}/deployment/scripts.hpp)

file(GLOB sources CONFIGURE_DEPENDS
    io/*.cpp redis/*.cpp deployment/*.cpp lease/*.cpp lease/*/*.cpp locks/*.cpp client/*.cpp ops/*.cpp)
if(REDLOCK_TLS)
    list(FILTER sources EXCLUDE REGEX "/tls_none\\.cpp$")
else()
    list(FILTER sources EXCLUDE REGEX "/tls_openssl\\.cpp$")
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    option(REDLOCK_POSIX "Use the POSIX back end, as macOS does, in place of the Linux one" OFF)
else()
    set(REDLOCK_POSIX ON CACHE INTERNAL "")
endif()
if(REDLOCK_POSIX)
    list(FILTER sources EXCLUDE REGEX "/os_linux\\.cpp$")
else()
    list(FILTER sources EXCLUDE REGEX "/os_posix\\.cpp$")
endif()

set(dependencies redlock::hiredis Threads::Threads ${CMAKE_DL_LIBS})
if(REDLOCK_TLS)
    list(APPEND dependencies OpenSSL::SSL)
endif()

# Tests of the inner layers link these objects, since the library exports the API alone.
add_library(redlock_objects OBJECT ${sources})
target_include_directories(redlock_objects PUBLIC
    ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(redlock_objects PUBLIC ${dependencies})
target_compile_features(redlock_objects PUBLIC cxx_std_17)
set_target_properties(redlock_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
redlock_warnings(redlock_objects)
target_compile_options(redlock_objects PRIVATE "SHELL:-include io/sanitizer_hooks.hpp")

# Each layer is compiled as one unit, which is several times quicker and lets calls be inlined.
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(redlock_objects PROPERTIES UNITY_BUILD ON)
endif()
set_target_properties(redlock_objects PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
    string(REGEX REPLACE ".*/([a-z]+)/[^/]+$" "\\1" layer ${source})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${layer})
endforeach()

add_library(redlock $<TARGET_OBJECTS:redlock_objects>)
add_library(redlock::redlock ALIAS redlock)
target_include_directories(redlock PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(redlock PRIVATE ${dependencies})
target_compile_features(redlock PUBLIC cxx_std_17)
set_target_properties(redlock PROPERTIES LINKER_LANGUAGE CXX)
redlock_set_abi(redlock)
