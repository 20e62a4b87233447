qtune_add_test(host_test SOURCES host_test.cpp LIBRARIES qtune_test_support)
target_compile_definitions(host_test PRIVATE QTUNE_COMPILER="${CMAKE_CXX_COMPILER}")

qtune_add_test(runtime_test SOURCES compile_cache_test.cpp device_test.cpp LIBRARIES qtune_runtime)

qtune_add_test(cuda_runtime_test SOURCES cuda_test.cpp LIBRARIES qtune_test_support virtual_gpu)
target_compile_definitions(cuda_runtime_test PRIVATE QTUNE_VIRTUAL_NVML="$<TARGET_FILE:virtual_nvml>")
add_dependencies(cuda_runtime_test virtual_nvml)
