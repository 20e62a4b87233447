qtune_add_test(tuner_test SOURCES competition_test.cpp loop_test.cpp measure_test.cpp simulation.cpp LIBRARIES qtune_tuner)

add_library(qtune_test_shell STATIC cli/shell.cpp)
target_link_libraries(qtune_test_shell PUBLIC qtune_db qtune_test_support qtune_text_model GTest::gmock nlohmann_json::nlohmann_json)
target_compile_definitions(qtune_test_shell PUBLIC QTUNE_TUNE="$<TARGET_FILE:tune>"
                                            PRIVATE QTUNE_VIRTUAL_GPU_DIR="$<TARGET_FILE_DIR:virtual_gpu>")
add_dependencies(qtune_test_shell tune virtual_gpu virtual_nvml)

qtune_add_test(cli_test
               SOURCES cli/bad_input_test.cpp cli/db_test.cpp cli/environment_test.cpp cli/faults_test.cpp
                       cli/measurement_test.cpp cli/outputs_test.cpp cli/run_test.cpp cli/workers_test.cpp
               LIBRARIES qtune_test_shell)
target_compile_definitions(cli_test PRIVATE QTUNE_VERSION="${PROJECT_VERSION}" QTUNE_COMPILER="${CMAKE_CXX_COMPILER}"
                                            QTUNE_NO_LOCKS="$<TARGET_FILE:no_locks>")
add_library(no_locks MODULE cli/no_locks.cpp)
add_dependencies(cli_test no_locks)
