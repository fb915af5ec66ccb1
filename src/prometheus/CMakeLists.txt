add_library(redlock_prometheus observer.cpp)
add_library(redlock::prometheus ALIAS redlock_prometheus)
set_target_properties(redlock_prometheus PROPERTIES
    EXPORT_NAME prometheus
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
target_include_directories(redlock_prometheus PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(redlock_prometheus PUBLIC redlock::redlock prometheus-cpp::core)
redlock_set_abi(redlock_prometheus)
redlock_warnings(redlock_prometheus)
