qtune_add_test(tasks_test SOURCES key_test.cpp LIBRARIES qtune_tasks)

add_subdirectory(onnx)
