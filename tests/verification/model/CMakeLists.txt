function(redlock_check_model name)
    add_test(NAME model.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${ARGN})
    set_tests_properties(model.${name} PROPERTIES LABELS model TIMEOUT 600)
endfunction()

redlock_check_model(quorum_is_safe quorum)

# Each rule is needed, and the model is sharp enough to show it.
redlock_check_model(needs_guard quorum GUARD overlap)
redlock_check_model(needs_fresh_owner_id quorum FRESH_OWNER_ID overlap)
redlock_check_model(needs_second_round quorum SECOND_ROUND token_fell)
redlock_check_model(needs_second_round_after_young_grant quorum SECOND_ROUND_IF_ALL_GRANT overlap)
redlock_check_model(needs_guard_in_second_round quorum GUARD_IN_SECOND_ROUND overlap)
redlock_check_model(needs_renewal_cutoff quorum RENEWAL_CUTOFF overlap)
redlock_check_model(needs_spaced_restarts quorum SPACED_RESTARTS overlap)

redlock_check_model(hand_over_is_safe hand_over)

redlock_check_model(hand_over_needs_count_from_request hand_over COUNT_FROM_REQUEST overlap)
redlock_check_model(hand_over_needs_number_check hand_over NUMBER_CHECK overlap)
redlock_check_model(hand_over_needs_place_limit hand_over PLACE_LIMIT overlap)
redlock_check_model(hand_over_needs_owner_in_message hand_over OWNER_IN_MESSAGE overlap)
redlock_check_model(hand_over_needs_fresh_owner_id hand_over FRESH_OWNER_ID overlap)
redlock_check_model(hand_over_needs_grant_behind_message hand_over GRANT_BEHIND_MESSAGE overlap)
redlock_check_model(hand_over_needs_final_loss hand_over FINAL_LOSS token_fell)
