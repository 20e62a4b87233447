add_library(qtune_launcher STATIC launcher.cpp members.cpp table_builder.cpp)
target_link_libraries(qtune_launcher PUBLIC qtune_templates)
