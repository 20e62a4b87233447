qtune_add_test(tasks_test SOURCES autotvm_test.cpp float_products_test.cpp key_test.cpp pool_test.cpp reference_test.cpp
                                  tasks_file_test.cpp
               LIBRARIES qtune_autotvm qtune_test_support)
qtune_add_test(formula_test SOURCES formula_test.cpp map_test.cpp math_test.cpp LIBRARIES qtune_tasks)
qtune_add_test(attention_reference_test SOURCES attention_test.cpp LIBRARIES qtune_tasks)
