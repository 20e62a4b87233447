add_subdirectory(launcher)
add_subdirectory(library)
add_subdirectory(emit)
add_subdirectory(onnxruntime)
