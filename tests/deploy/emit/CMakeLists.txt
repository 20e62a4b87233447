# The system's, if it has one, and otherwise the environment's.
find_program(QTUNE_SYSTEM_CC cc PATHS /usr/bin NO_DEFAULT_PATH)
find_program(QTUNE_SYSTEM_CC cc REQUIRED)

add_library(qtune_launchers STATIC launchers.cpp)
target_link_libraries(qtune_launchers PUBLIC qtune_build qtune_measure qtune_test_support)
target_compile_definitions(qtune_launchers PUBLIC QTUNE_SYSTEM_CC="${QTUNE_SYSTEM_CC}")

add_executable(check_build check_build.cpp)
target_link_libraries(check_build PRIVATE qtune_launchers)

qtune_add_test(build_test SOURCES build_test.cpp LIBRARIES qtune_launchers virtual_gpu)
target_compile_definitions(build_test PRIVATE
  QTUNE_TUNE="$<TARGET_FILE:tune>" QTUNE_CHECK_BUILD="$<TARGET_FILE:check_build>"
  QTUNE_MAKE_MODEL="$<TARGET_FILE:make_example_model>" QTUNE_COMPILER="${CMAKE_CXX_COMPILER}")
add_dependencies(build_test tune check_build make_example_model)
