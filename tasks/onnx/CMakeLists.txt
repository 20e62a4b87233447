# Shapes and orders of elements, which the operators for ONNX Runtime need without the libraries below.
add_library(qtune_arrays STATIC array.cpp message.cpp walk.cpp)
target_link_libraries(qtune_arrays PUBLIC qtune_tasks)

# Only the files that include proto.h see protobuf, and only those that include values.h see ONNX Runtime.
find_library(QTUNE_ZIP_LIBRARY zip REQUIRED)
add_library(qtune_tasks_onnx STATIC
            bindings.cpp convolution.cpp editor.cpp epilogue.cpp evaluate.cpp exact_sums.cpp external_data.cpp
            extract.cpp fences.cpp files.cpp graph.cpp inference.cpp match.cpp matmul.cpp model.cpp normalize.cpp npy.cpp
            operand.cpp opsets.cpp probe.cpp product.cpp quantization.cpp refusal.cpp sample.cpp save.cpp session.cpp
            shapes.cpp sparse.cpp view.cpp)
target_link_libraries(qtune_tasks_onnx PUBLIC qtune_arrays
                      PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf onnxruntime::onnxruntime
                              ${QTUNE_ZIP_LIBRARY})
