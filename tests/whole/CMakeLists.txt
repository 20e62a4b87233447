qtune_add_test(whole_test SOURCES coverage_test.cpp fixture.cpp fusion_test.cpp infer_test.cpp random_graphs_test.cpp
               LIBRARIES qtune_commands qtune_test_support qtune_text_model virtual_gpu)
target_compile_definitions(whole_test PRIVATE QTUNE_TUNE="$<TARGET_FILE:tune>")
add_dependencies(whole_test tune)
