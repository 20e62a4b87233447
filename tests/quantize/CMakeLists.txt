qtune_add_test(quantize_test SOURCES compare_test.cpp guard_test.cpp inputs_test.cpp numerics_test.cpp quantize_test.cpp
                                     stock_runtime_test.cpp
               LIBRARIES ONNX::onnx_proto protobuf::libprotobuf qtune_infer qtune_quantize qtune_test_shell)
