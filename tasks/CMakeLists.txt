add_library(qtune_tasks STATIC
  dimensions.cpp key.cpp operands.cpp reference.cpp sources.cpp sums.cpp task.cpp tasks_file.cpp workload.cpp)
target_link_libraries(qtune_tasks PUBLIC qtune_base PRIVATE nlohmann_json::nlohmann_json)
# The reference is plain loops; vectorized, it takes a small part of a task's tuning time.
set_source_files_properties(sums.cpp PROPERTIES COMPILE_OPTIONS -O3)
