# A user's project that builds both hiredis and redlock, in the order that ORDER gives.
cmake_minimum_required(VERSION 3.24)
project(shop CXX)
include(FetchContent)
FetchContent_Declare(hiredis URL ${HIREDIS_ARCHIVE} DOWNLOAD_EXTRACT_TIMESTAMP ON)
FetchContent_Declare(redlock SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)
FetchContent_MakeAvailable(${ORDER})
add_executable(shop ../containers.cpp)
target_link_libraries(shop PRIVATE hiredis::hiredis redlock::redlock)
