qtune_add_test(library_test SOURCES kernel_test.cpp lookup_test.cpp LIBRARIES qtune qtune_api qtune_measure virtual_gpu)
target_compile_definitions(library_test PRIVATE QTUNE_COMPILER="${CMAKE_CXX_COMPILER}")

qtune_add_test(released_test SOURCES released_test.cpp LIBRARIES qtune)

add_test(NAME Install.WorksElsewhereWithTheSystemsCompiler
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(Install.WorksElsewhereWithTheSystemsCompiler PROPERTIES
                     SKIP_RETURN_CODE 77 ENVIRONMENT QTUNE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)

add_subdirectory(emit)
add_subdirectory(whole)
add_subdirectory(onnxruntime)

qtune_add_test(card_test SOURCES card_test.cpp
               LIBRARIES onnxruntime::onnxruntime qtune_launchers qtune_onnxruntime qtune_text_model virtual_gpu)
target_compile_definitions(card_test PRIVATE QTUNE_TUNE="$<TARGET_FILE:tune>")
add_dependencies(card_test tune)
