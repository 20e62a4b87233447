add_library(qtune_search STATIC space.cpp)

add_library(qtune_strategies STATIC strategies/grid.cpp strategies/random.cpp strategies/registry.cpp)
target_link_libraries(qtune_strategies PUBLIC qtune_search)
