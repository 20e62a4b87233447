add_library(qtune_search STATIC space.cpp)

add_library(qtune_strategies STATIC
  strategies/bayes.cpp strategies/boosting.cpp strategies/csv.cpp strategies/encoding.cpp strategies/forest.cpp
  strategies/gaussian_process.cpp strategies/genetic.cpp strategies/grid.cpp strategies/learner.cpp
  strategies/surrogate_search.cpp strategies/pool.cpp strategies/random.cpp strategies/recording.cpp
  strategies/registry.cpp strategies/replay.cpp strategies/trials.cpp strategies/xgboost.cpp)
target_link_libraries(qtune_strategies PUBLIC qtune_search PRIVATE qtune_base qtune_xgboost Eigen3::Eigen)
