add_library(qtune_api_objects OBJECT
  boundary.cpp device.cpp kept_binary.cpp kernel.cpp lookup.cpp model.cpp plan.cpp workload.cpp)
target_include_directories(qtune_api_objects PUBLIC include)
target_link_libraries(qtune_api_objects PUBLIC qtune_db qtune_executable qtune_launcher PRIVATE qtune_cuda_headers)
set_source_files_properties(boundary.cpp PROPERTIES COMPILE_DEFINITIONS QTUNE_VERSION="${PROJECT_VERSION}")

# The C API, as programs of this project link it: statically.
add_library(qtune_api STATIC)
target_link_libraries(qtune_api PUBLIC qtune_api_objects)

# libqtune. It carries its own C++ runtime, hidden, so that it loads beside any other.
add_library(qtune SHARED)
add_library(qtune::qtune ALIAS qtune)
target_include_directories(qtune INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(qtune PRIVATE qtune_api_objects)
target_link_options(qtune PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--no-undefined,--gc-sections,--as-needed)
set_target_properties(qtune PROPERTIES
  SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
