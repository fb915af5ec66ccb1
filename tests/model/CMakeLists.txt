function(redlock_check_model name)
    add_test(NAME model.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${ARGN})
    set_tests_properties(model.${name} PROPERTIES LABELS model TIMEOUT 600)
endfunction()

redlock_check_model(quorum_is_safe)

# Each rule is needed, and the model is sharp enough to show it.
redlock_check_model(needs_guard GUARD overlap)
redlock_check_model(needs_fresh_owner_id FRESH_OWNER_ID overlap)
redlock_check_model(needs_second_round SECOND_ROUND token_fell)
redlock_check_model(needs_second_round_after_young_grant SECOND_ROUND_IF_ALL_GRANT overlap)
redlock_check_model(needs_guard_in_second_round GUARD_IN_SECOND_ROUND overlap)
redlock_check_model(needs_renewal_cutoff RENEWAL_CUTOFF overlap)
redlock_check_model(needs_spaced_restarts SPACED_RESTARTS overlap)
