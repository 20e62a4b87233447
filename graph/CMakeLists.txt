# Shapes and orders of elements, which the operators for ONNX Runtime need too.
add_library(qtune_arrays STATIC array.cpp matmul.cpp walk.cpp)
target_link_libraries(qtune_arrays PUBLIC qtune_tasks)

# The graph and its passes, which know no file format.
add_library(qtune_graph STATIC
  bindings.cpp editor.cpp graph.cpp node.cpp
  passes/convolution.cpp passes/epilogue.cpp passes/exact_sums.cpp passes/fences.cpp passes/match.cpp
  passes/matmul.cpp passes/operand.cpp passes/product.cpp passes/prune.cpp passes/quantization.cpp
  passes/questions.cpp passes/refusal.cpp)
target_link_libraries(qtune_graph PUBLIC qtune_arrays)
