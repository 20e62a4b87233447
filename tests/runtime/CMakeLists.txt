qtune_add_test(host_test SOURCES host_test.cpp LIBRARIES qtune_test_support)
target_compile_definitions(host_test PRIVATE QTUNE_COMPILER="${CMAKE_CXX_COMPILER}")

qtune_add_test(runtime_test SOURCES compile_cache_test.cpp device_test.cpp LIBRARIES qtune_runtime)
