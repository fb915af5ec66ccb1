# Planting takes a build for each bug, so this only keeps the table in step with the source.
add_test(NAME planted.check COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --check)
set_tests_properties(planted.check PROPERTIES LABELS planted)
