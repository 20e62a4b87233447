qtune_add_test(dashboard_test SOURCES knobs_test.cpp visitors_test.cpp LIBRARIES qtune_dashboard qtune_test_support)

# The system's Python, which has the system's Selenium.
find_program(QTUNE_BROWSER_PYTHON python3 HINTS /usr/bin NO_CMAKE_PATH REQUIRED)
add_test(NAME Dashboard.InChromium COMMAND ${QTUNE_BROWSER_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/page_test.py
                                           $<TARGET_FILE:tune> $<TARGET_FILE_DIR:virtual_gpu>
                                           $<TARGET_FILE:make_example_model>)
set_tests_properties(Dashboard.InChromium PROPERTIES
                     SKIP_RETURN_CODE 77 ENVIRONMENT QTUNE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
