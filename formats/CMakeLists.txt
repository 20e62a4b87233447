add_library(qtune_source STATIC source.cpp)
target_link_libraries(qtune_source PUBLIC qtune_autotvm qtune_onnx)

add_library(qtune_autotvm STATIC autotvm/log.cpp autotvm/task.cpp)
target_link_libraries(qtune_autotvm PUBLIC qtune_tasks PRIVATE nlohmann_json::nlohmann_json)

# Only the files that include proto.h see protobuf, and only those that include values.h see ONNX Runtime.
find_library(QTUNE_ZIP_LIBRARY zip REQUIRED)
add_library(qtune_onnx STATIC
  ../graph/editor.cpp ../graph/graph.cpp ../graph/passes/convolution.cpp ../graph/passes/epilogue.cpp
  ../graph/passes/exact_sums.cpp ../graph/passes/fences.cpp ../graph/passes/match.cpp ../graph/passes/matmul.cpp
  ../graph/passes/operand.cpp ../graph/passes/product.cpp ../graph/passes/quantization.cpp ../graph/passes/refusal.cpp
  numpy/npy.cpp onnx/bindings.cpp onnx/evaluate.cpp onnx/external_data.cpp onnx/extract.cpp onnx/files.cpp
  onnx/inference.cpp onnx/model.cpp onnx/normalize.cpp onnx/opsets.cpp onnx/probe.cpp onnx/sample.cpp onnx/save.cpp
  onnx/session.cpp onnx/shapes.cpp onnx/sparse.cpp onnx/view.cpp)
target_link_libraries(qtune_onnx PUBLIC qtune_arrays
                      PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf onnxruntime::onnxruntime
                              ${QTUNE_ZIP_LIBRARY})
