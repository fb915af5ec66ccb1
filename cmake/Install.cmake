# What `cmake --install` and `cpack` deliver. The package can be moved: no path in it is absolute.
include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/redlock)
get_target_property(REDLOCK_LIBRARY_TYPE redlock TYPE)

# In a run path, the directory of the program or library that has it.
set(origin "$ORIGIN")
if(APPLE)
    set(origin "@loader_path")
endif()

install(TARGETS redlock EXPORT redlock-targets)
install(EXPORT redlock-targets NAMESPACE redlock:: DESTINATION ${config_dir})
install(DIRECTORY include/redlock TYPE INCLUDE
    PATTERN prometheus.hpp EXCLUDE PATTERN testing.hpp EXCLUDE PATTERN redlock.h EXCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/redlock)

# Each has a targets file of its own, so that only those who ask for it need prometheus-cpp or Lua.
function(redlock_install_component name header)
    if(BUILD_SHARED_LIBS)
        set_property(TARGET redlock_${name} APPEND PROPERTY INSTALL_RPATH "${origin}")
    endif()
    install(TARGETS redlock_${name} EXPORT redlock-${name}-targets)
    install(EXPORT redlock-${name}-targets NAMESPACE redlock:: DESTINATION ${config_dir})
    install(FILES include/redlock/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/redlock)
endfunction()

if(TARGET redlock_prometheus)
    redlock_install_component(prometheus prometheus.hpp)
    install(FILES docs/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/redlock)
endif()

if(TARGET redlock_testing)
    redlock_install_component(testing testing.hpp)
    install(FILES cmake/RedlockLua.cmake DESTINATION ${config_dir})
endif()

if(TARGET redlock_cli)
    if(BUILD_SHARED_LIBS)
        file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
        set_property(TARGET redlock_cli APPEND PROPERTY INSTALL_RPATH "${origin}/${bin_to_lib}")
    endif()
    install(TARGETS redlock_cli)
    if(TARGET redlock_cli_manual)
        set(manual ${PROJECT_BINARY_DIR}/src/cli/manual)
        set(data ${CMAKE_INSTALL_DATADIR})
        install(FILES ${manual}.man DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME redlock.1)
        install(FILES ${manual}.bash DESTINATION ${data}/bash-completion/completions RENAME redlock)
        install(FILES ${manual}.zsh DESTINATION ${data}/zsh/site-functions RENAME _redlock)
        install(FILES ${manual}.fish DESTINATION ${data}/fish/vendor_completions.d RENAME redlock.fish)
    endif()
endif()

configure_package_config_file(cmake/redlock-config.cmake.in redlock-config.cmake
    INSTALL_DESTINATION ${config_dir} NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A program written for one release builds with every later one.
write_basic_package_version_file(redlock-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
    ${PROJECT_BINARY_DIR}/redlock-config.cmake
    ${PROJECT_BINARY_DIR}/redlock-config-version.cmake
    cmake/RedlockHiredis.cmake
    DESTINATION ${config_dir})

# A static library's dependencies are public, so that `pkg-config --libs` is enough for either kind.
set(pc_requires "")
if(REDLOCK_LIBRARY_TYPE STREQUAL "STATIC_LIBRARY")
    set(pc_requires hiredis)
    if(REDLOCK_TLS)
        string(APPEND pc_requires " libssl libcrypto")
    endif()
endif()
# Paths start from a variable named prefix, since vcpkg rewrites that one when it moves the file.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE pc_prefix)
file(RELATIVE_PATH pc_include_dir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE pc_dl)
configure_file(cmake/redlock.pc.in redlock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/redlock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET redlock_c)
    redlock_install_component(c redlock.h)
    if(NOT BUILD_SHARED_LIBS)
        set(pc_c_libraries redlock ${redlock_cxx_runtime} pthread ${CMAKE_DL_LIBS})
        list(JOIN pc_c_libraries " -l" pc_c_libraries)
        string(PREPEND pc_c_libraries -l)
    endif()
    configure_file(cmake/redlock-c.pc.in redlock-c.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/redlock-c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ CACHE STRING "The formats that cpack makes: TGZ, DEB")
    set(CPACK_PACKAGE_VENDOR "the redlock authors")
    set(CPACK_PACKAGE_CONTACT "the redlock authors")
    set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
    set(CPACK_VERBATIM_VARIABLES ON)
    set(CPACK_SOURCE_GENERATOR TGZ)
    set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "/node_modules/" "^${PROJECT_SOURCE_DIR}/build")
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS libhiredis-dev)
    if(REDLOCK_TLS)
        string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libssl-dev")
    endif()
    include(CPack)
endif()
