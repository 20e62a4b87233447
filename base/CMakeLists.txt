add_library(qtune_base STATIC destination.cpp signature.cpp staged_file.cpp)
