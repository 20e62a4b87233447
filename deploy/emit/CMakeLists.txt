add_library(qtune_build STATIC build.cpp c_code.cpp folder.cpp manifest.cpp tables.cpp)
target_link_libraries(qtune_build PUBLIC qtune_api PRIVATE nlohmann_json::nlohmann_json)

set(deploy ${PROJECT_SOURCE_DIR}/deploy)
file(GLOB c_files CONFIGURE_DEPENDS RELATIVE ${deploy} ${deploy}/launcher/*.c ${deploy}/whole/runtime/*.[ch])
qtune_embed(qtune_build deploy/emit/c_code.h aot::embedded_c_files ${deploy}
            launcher/common.h launcher/kernels.h launcher/tables.h ${c_files})
