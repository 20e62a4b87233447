add_library(qtune_runtime STATIC
  compile_cache.cpp device.cpp files.cpp hash.cpp private_folder.cpp shared_library.cpp
  cpu/compiler_command.cpp cpu/cpu_backend.cpp cpu/cpu_name.cpp cpu/cpu_program.cpp cpu/cpu_quota.cpp
  cpu/host_compiler.cpp cpu/host_device.cpp
  cuda/cuda_backend.cpp cuda/cuda_program.cpp cuda/driver.cpp cuda/libraries.cpp cuda/limits.cpp cuda/nvml.cpp
  cuda/nvrtc.cpp)
target_link_libraries(qtune_runtime PRIVATE qtune_cuda_headers ${CMAKE_DL_LIBS} PUBLIC qtune_base Threads::Threads)
set_source_files_properties(cpu/compiler_command.cpp PROPERTIES
  COMPILE_DEFINITIONS QTUNE_BUILD_COMPILER="${CMAKE_CXX_COMPILER}")
