add_library(qtune_text STATIC format.cpp printable.cpp)
