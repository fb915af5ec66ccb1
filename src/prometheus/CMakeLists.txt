add_library(redlock_prometheus observer.cpp)
add_library(redlock::prometheus ALIAS redlock_prometheus)
set_target_properties(redlock_prometheus PROPERTIES
    EXPORT_NAME prometheus
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
target_link_libraries(redlock_prometheus PUBLIC redlock::redlock prometheus-cpp::core)
if(BUILD_SHARED_LIBS)
    target_link_options(redlock_prometheus PRIVATE
        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()
redlock_warnings(redlock_prometheus)
