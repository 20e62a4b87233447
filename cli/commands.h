// The commands, as main.cpp parsed them. Each prints its result and gives the exit status.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "quantize/options.h"
#include "runtime/cpu/host_device.h"
#include "cli/source.h"
#include "tuner/tuner.h"
#include "tuner/worker/worker.h"

namespace qtune::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kInterrupted = 130;

inline constexpr const char* kDefaultHistory = "qtune.db";

struct Extract {
  SourceOptions source;
  std::string output;
  bool json = false;
};

struct Run {
  SourceOptions source;
  TargetChoice choice;
  TuneOptions tuning;
  Seconds timeout = WorkerOptions{}.timeout;
  std::string history = kDefaultHistory;
  std::optional<std::string> record;
  std::vector<std::string> workers;  // commands for a shell
  bool all_gpus = false;
  bool json = false;
};

struct Best {
  SourceOptions source;
  TargetChoice choice;
  std::optional<std::string> device;
  std::optional<std::string> history;
  bool strict = false;
  bool json = false;
};

struct Build {
  SourceOptions source;
  TargetChoice choice;
  std::optional<std::string> device;
  std::optional<std::string> history;
  std::string output;
  std::string name = "kernels";
  bool strict = false;
  bool json = false;
};

struct Infer {
  SourceOptions source;  // the model, with its dimensions and layout
  TargetChoice choice;
  std::optional<std::string> history;
  std::optional<std::string> kernels;  // a folder that tune build wrote
  std::string inputs;
  std::string output;
  std::string save;
  int repeat = 1;
  bool check = false;
  bool strict = false;
  bool json = false;
};

struct Replay {
  std::string space;
  std::vector<std::string> priors;
  std::string strategy;
  std::uint64_t seed = 0;
  int trials = 256;
  int batch = 1;
  std::optional<double> stop_within;
  bool json = false;
};

struct Selftest {
  TargetChoice choice;
  std::optional<std::string> architecture;
  int cases = 4;
  std::uint32_t seed = 0;
  bool json = false;
};

struct Quantize {
  std::string model;
  std::string output;
  quantize::Options options;
  int threads = default_threads();
  bool json = false;
};

struct Compare {
  std::string model;
  std::string other;
  std::string data;
  std::optional<std::filesystem::path> labels;
  std::optional<double> max_error;
  std::optional<std::string> report;
  int threads = default_threads();
  bool json = false;
};

struct Dashboard {
  std::optional<std::string> history;
  int port = 8750;
  std::optional<std::string> output;
};

struct Sql {
  std::optional<std::string> history;
  std::string query;
  bool csv = false;
  bool json = false;
};

struct Merge {
  std::string history = kDefaultHistory;
  std::vector<std::string> others;
  bool json = false;
};

struct Export {
  std::optional<std::string> history;
  bool only_best = false;
};

struct Import {
  std::string history = kDefaultHistory;
  std::string file;
  std::optional<std::string> device;
  TargetChoice choice;
  bool json = false;
};

struct Audit {
  std::optional<std::string> history;
  bool run = false;
  TargetChoice choice;
  bool json = false;
};

int execute(const Extract& command);
int execute(const Run& command);
int execute(const Best& command);
int execute(const Build& command);
int execute(const Infer& command);
int execute(const Replay& command);
int execute(const Selftest& command);
int execute(const Quantize& command);
int execute(const Compare& command);
int execute(const Dashboard& command);
int execute(const Sql& command);
int execute(const Merge& command);
int execute(const Export& command);
int execute(const Import& command);
int execute(const Audit& command);

}  // namespace qtune::cli
