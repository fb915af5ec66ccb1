add_library(faults_checker STATIC history.cpp checker.cpp)
target_compile_features(faults_checker PUBLIC cxx_std_17)
redlock_add_test(faults_checker_test checker_test.cpp)
target_link_libraries(faults_checker_test PRIVATE faults_checker)

add_executable(faults_worker worker.cpp)
target_link_libraries(faults_worker PRIVATE redlock_test_support)

add_executable(faults_run main.cpp crew.cpp schedule.cpp)
target_link_libraries(faults_run PRIVATE faults_checker redlock_test_support)
add_dependencies(faults_run faults_worker)

function(redlock_add_fault_run name)
    add_test(NAME faults.${name} COMMAND faults_run --seed 1 --seconds 8 ${ARGN})
    set_tests_properties(faults.${name} PROPERTIES LABELS faults TIMEOUT 300)
endfunction()

foreach(deployment single quorum sentinel cluster)
    redlock_add_fault_run(${deployment} ${deployment})
    redlock_add_fault_run(${deployment}_unpaused --unpaused ${deployment})
endforeach()
redlock_add_fault_run(loses_updates_without_fencing --no-fencing single)
