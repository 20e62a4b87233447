qtune_add_test(base_test SOURCES expr_test.cpp printable_test.cpp staged_file_test.cpp
               LIBRARIES qtune_launcher qtune_test_support nlohmann_json::nlohmann_json)
