add_library(qtune_dashboard STATIC knobs.cpp model.cpp page.cpp peers.cpp routes.cpp server.cpp task.cpp visitors.cpp)
target_link_libraries(qtune_dashboard PUBLIC qtune_db PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(qtune_dashboard SYSTEM PRIVATE ${QTUNE_HTTPLIB_INCLUDE_DIR})
target_compile_definitions(qtune_dashboard PRIVATE QTUNE_VERSION="${PROJECT_VERSION}")

qtune_embed(qtune_dashboard dashboard/page.h dashboard::web_files ${CMAKE_CURRENT_SOURCE_DIR}/web
            index.html style.css elements.js table.js plots.js model.js calls.js history.js task.js main.js
            comparison.js)
qtune_embed(qtune_dashboard dashboard/page.h dashboard::plotly_files ${QTUNE_PLOTLY_DIR} plotly.min.js)
