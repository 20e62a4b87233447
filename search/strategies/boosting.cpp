#include "search/strategies/boosting.h"

#include <dlfcn.h>
#include <sched.h>
#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "base/format.h"

namespace qtune {
namespace {

constexpr int kRounds = 40;

// With one thread, OpenMP starts no pool that could spin while a CPU kernel is being timed.
constexpr std::pair<const char*, const char*> kParameters[] = {
    {"nthread", "1"},   {"verbosity", "0"}, {"objective", "rank:pairwise"}, {"lambdarank_pair_method", "mean"},
    {"max_depth", "4"}, {"eta", "0.3"},     {"min_child_weight", "0"},      {"lambdarank_num_pair_per_sample", "4"},
};

// Opened and not linked: when OMP_PROC_BIND is set, as on many clusters, loading OpenMP confines the process to one
// core, and every worker would inherit that.
void* open_library() {
  cpu_set_t cores;
  const bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
  void* library = dlopen(QTUNE_XGBOOST, RTLD_NOW | RTLD_LOCAL);
  if (known) sched_setaffinity(0, sizeof cores, &cores);
  if (library != nullptr) return library;
  throw std::runtime_error(text::format("XGBoost cannot be loaded ({}); choose another --strategy", dlerror()));
}

void* find_symbol(const char* name) {
  static void* const library = open_library();
  if (void* symbol = dlsym(library, name)) return symbol;
  throw std::runtime_error(text::format("{} lacks {}; choose another --strategy", QTUNE_XGBOOST, name));
}

#define XGBOOST(name) reinterpret_cast<decltype(&(name))>(find_symbol(#name))

void check(int status) {
  if (status != 0) throw std::runtime_error(text::format("XGBoost failed: {}", XGBOOST(XGBGetLastError)()));
}

using Handle = std::shared_ptr<void>;

Handle matrix_of(const std::vector<Point>& points) {
  std::vector<float> cells;
  for (const Point point : points) cells.insert(cells.end(), point.begin(), point.end());
  DMatrixHandle matrix = nullptr;
  check(XGBOOST(XGDMatrixCreateFromMat_omp)(cells.data(), points.size(), points.front().size(), NAN, &matrix, 1));
  return {matrix, XGBOOST(XGDMatrixFree)};
}

}  // namespace

Surrogate boost_trees(const Examples& examples) {
  check(XGBOOST(XGBSetGlobalConfig)(R"({"nthread": 1})"));
  const Handle training = matrix_of(examples.points);
  check(XGBOOST(XGDMatrixSetFloatInfo)(training.get(), "label", examples.values.data(), examples.values.size()));
  DMatrixHandle cached = training.get();
  BoosterHandle created = nullptr;
  check(XGBOOST(XGBoosterCreate)(&cached, 1, &created));
  const Handle booster(created, XGBOOST(XGBoosterFree));
  for (const auto& [name, value] : kParameters) check(XGBOOST(XGBoosterSetParam)(created, name, value));
  for (int round = 0; round < kRounds; ++round) check(XGBOOST(XGBoosterUpdateOneIter)(created, round, cached));

  return [booster](const std::vector<Point>& points) {
    constexpr const char* kPlain =
        R"({"type": 0, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})";
    const Handle asked = matrix_of(points);
    const bst_ulong* shape = nullptr;
    bst_ulong dimensions = 0;
    const float* scores = nullptr;
    check(XGBOOST(XGBoosterPredictFromDMatrix)(booster.get(), asked.get(), kPlain, &shape, &dimensions, &scores));
    std::vector<Estimate> estimates(points.size());
    std::transform(scores, scores + points.size(), estimates.begin(), [](float score) { return Estimate{score, 0}; });
    return estimates;
  };
}

}  // namespace qtune
