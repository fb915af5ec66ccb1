redlock_add_test(election_test ../suite/events.cpp election_test.cpp SHARDS 2)
