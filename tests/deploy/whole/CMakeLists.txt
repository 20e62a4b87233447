qtune_add_test(executable_test SOURCES arena_test.cpp executable_test.cpp recipes.cpp
               LIBRARIES qtune_linker virtual_gpu)
