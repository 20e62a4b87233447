qtune_add_test(base_test SOURCES printable_test.cpp staged_file_test.cpp
               LIBRARIES qtune_test_support nlohmann_json::nlohmann_json)
