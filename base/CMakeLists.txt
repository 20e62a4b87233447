add_library(qtune_base STATIC destination.cpp expr.cpp format.cpp message.cpp printable.cpp signature.cpp staged_file.cpp)
