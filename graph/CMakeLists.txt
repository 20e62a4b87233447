# Shapes and orders of elements, which the operators for ONNX Runtime need too.
add_library(qtune_arrays STATIC array.cpp walk.cpp)
target_link_libraries(qtune_arrays PUBLIC qtune_tasks)
