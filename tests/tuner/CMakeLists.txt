qtune_add_test(tuner_test SOURCES competition_test.cpp loop_test.cpp measure_test.cpp simulation.cpp LIBRARIES qtune_tuner)
