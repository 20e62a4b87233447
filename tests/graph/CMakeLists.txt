add_library(qtune_agreement STATIC agreement.cpp)
target_link_libraries(qtune_agreement PUBLIC qtune_onnx)

add_executable(check_agreement check_agreement.cpp)
target_link_libraries(check_agreement PRIVATE qtune_agreement)

qtune_add_test(onnx_test
               SOURCES batch_matmul_test.cpp convolution_test.cpp epilogue_test.cpp example_test.cpp files_test.cpp
                       fixture.cpp forms_test.cpp round_trip_test.cpp shapes_test.cpp skipped_test.cpp
               LIBRARIES onnxruntime::onnxruntime qtune_agreement qtune_runtime qtune_text_model reproc++)
target_compile_definitions(onnx_test PRIVATE QTUNE_MAKE_EXAMPLE_MODEL="$<TARGET_FILE:make_example_model>")
add_dependencies(onnx_test make_example_model)
