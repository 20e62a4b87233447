add_executable(tune
  audit.cpp best.cpp build.cpp compare.cpp dashboard.cpp exchange.cpp extract.cpp
  infer.cpp lookup_flags.cpp main.cpp output.cpp progress.cpp quantize.cpp replay.cpp
  run.cpp run_report.cpp selftest.cpp source.cpp sql.cpp waiting.cpp)
target_link_libraries(tune PRIVATE
  qtune_tuner qtune_onnx qtune_build qtune_infer qtune_dashboard qtune_quantize
  CLI11::CLI11 indicators::indicators nlohmann_json::nlohmann_json)
