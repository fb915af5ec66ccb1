find_package(pybind11 2.10 CONFIG REQUIRED)

pybind11_add_module(redlock_python NO_EXTRAS native/module.cpp)
target_link_libraries(redlock_python PRIVATE redlock::redlock)
redlock_warnings(redlock_python)

# The build tree has a whole package: put ${PROJECT_BINARY_DIR}/python on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/redlockpp)
set_target_properties(redlock_python PROPERTIES
    OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS redlockpp/*.py)
foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    configure_file(${module} ${package}/${name} COPYONLY)
endforeach()

if(SKBUILD)
    install(TARGETS redlock_python DESTINATION redlockpp)
endif()
