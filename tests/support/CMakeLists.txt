add_library(qtune_test_support STATIC command.cpp)
target_link_libraries(qtune_test_support PUBLIC qtune_runtime reproc++)
target_compile_definitions(qtune_test_support PUBLIC QTUNE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
