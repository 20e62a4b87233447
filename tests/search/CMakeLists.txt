qtune_add_test(search_test SOURCES learning_test.cpp replay_test.cpp search_test.cpp
               LIBRARIES qtune_runtime qtune_strategies qtune_test_support)
target_compile_definitions(search_test PRIVATE QTUNE_TUNE="$<TARGET_FILE:tune>" QTUNE_HAS_XGBOOST=$<BOOL:${xgboost_FOUND}>)
add_dependencies(search_test tune)
