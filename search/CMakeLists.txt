add_library(qtune_search STATIC space.cpp)

add_library(qtune_strategies STATIC
  strategies/bayes.cpp strategies/csv.cpp strategies/encoding.cpp strategies/forest.cpp strategies/gaussian_process.cpp
  strategies/genetic.cpp strategies/grid.cpp strategies/learner.cpp strategies/pool.cpp strategies/random.cpp
  strategies/recording.cpp strategies/registry.cpp strategies/replay.cpp strategies/surrogate_search.cpp
  strategies/trials.cpp)
target_link_libraries(qtune_strategies PUBLIC qtune_search PRIVATE qtune_base Eigen3::Eigen)

# XGBoost is not linked. It is opened at run time, and found by the program's library path.
if(xgboost_FOUND)
  target_sources(qtune_strategies PRIVATE strategies/boosting.cpp strategies/xgboost.cpp)
  set_source_files_properties(strategies/boosting.cpp strategies/registry.cpp PROPERTIES
                              COMPILE_DEFINITIONS QTUNE_XGBOOST="$<TARGET_SONAME_FILE_NAME:xgboost::xgboost>")
  target_include_directories(qtune_strategies SYSTEM PRIVATE
                             $<TARGET_PROPERTY:xgboost::xgboost,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(qtune_strategies PRIVATE ${CMAKE_DL_LIBS})
  target_link_directories(qtune_strategies INTERFACE $<TARGET_FILE_DIR:xgboost::xgboost>)
endif()
