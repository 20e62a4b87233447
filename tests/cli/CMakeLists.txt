add_library(qtune_test_shell STATIC shell.cpp)
target_link_libraries(qtune_test_shell PUBLIC qtune_db qtune_test_support qtune_text_model GTest::gmock nlohmann_json::nlohmann_json)
target_compile_definitions(qtune_test_shell PUBLIC QTUNE_TUNE="$<TARGET_FILE:tune>"
                                            PRIVATE QTUNE_VIRTUAL_GPU_DIR="$<TARGET_FILE_DIR:virtual_gpu>")
add_dependencies(qtune_test_shell tune virtual_gpu virtual_nvml)

qtune_add_test(cli_test
               SOURCES bad_input_test.cpp db_test.cpp environment_test.cpp faults_test.cpp
                       measurement_test.cpp outputs_test.cpp run_test.cpp workers_test.cpp
               LIBRARIES qtune_test_shell)
target_compile_definitions(cli_test PRIVATE QTUNE_VERSION="${PROJECT_VERSION}" QTUNE_COMPILER="${CMAKE_CXX_COMPILER}"
                                            QTUNE_NO_LOCKS="$<TARGET_FILE:no_locks>")
add_library(no_locks MODULE no_locks.cpp)
add_dependencies(cli_test no_locks)

qtune_add_test(whole_commands_test SOURCES whole_test.cpp LIBRARIES qtune qtune_numpy qtune_test_shell virtual_gpu)
target_compile_definitions(whole_commands_test PRIVATE QTUNE_SYSTEM_CC="${QTUNE_SYSTEM_CC}"
                                                       QTUNE_MAKE_MODEL="$<TARGET_FILE:make_example_model>")
add_dependencies(whole_commands_test make_example_model)
