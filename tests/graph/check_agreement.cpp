// Extracts the tasks of any model, and holds each against ONNX Runtime. Exits 0 if all agree, 1 if not, and 2 on bad
// input.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <ranges>
#include <span>
#include <stdexcept>

#include "base/format.h"
#include "tasks/key.h"
#include "tests/graph/agreement.h"

namespace qtune {
namespace {

constexpr const char* kUsage =
    "usage: check_agreement MODEL.onnx [--dim sequence=128,384] [--input image=1x3x224x224]\n"
    "   or: check_agreement MODEL.onnx --data FOLDER";

ShapeOptions parse_shapes(std::span<char*> arguments) {
  ShapeOptions shapes;
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const std::string flag = arguments[i];
    const std::string value = i + 1 < arguments.size() ? arguments[i + 1] : "";
    const std::size_t equals = value.rfind('=');
    if ((flag != "--dim" && flag != "--input") || equals == std::string::npos) throw std::invalid_argument(kUsage);
    auto& extents = (flag == "--dim" ? shapes.dims : shapes.inputs)[value.substr(0, equals)];
    for (const auto part : std::views::split(value.substr(equals + 1), flag == "--dim" ? ',' : 'x')) {
      extents.push_back(std::stoll(std::string(part.begin(), part.end())));
    }
  }
  return shapes;
}

void print_extraction(const std::filesystem::path& model, const ShapeOptions& shapes) {
  const auto start = std::chrono::steady_clock::now();
  const Extraction extraction = extract_tasks(model, shapes);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  for (const std::string& notice : extraction.notices) std::cerr << notice << '\n';
  std::cout << text::format("extracted in {:.2f} s\n", elapsed.count());
  for (const Task& task : extraction.tasks.tasks())
    std::cout << text::format("{:4} x {}\n", task.count, key_of(task.workload));
  std::map<std::string, int> reasons;
  for (const Skipped& node : extraction.tasks.skipped()) ++reasons[node.reason];
  for (const auto& [reason, count] : reasons) std::cout << text::format("{:4} skipped: {}\n", count, reason);
}

bool print_agreement(const std::vector<Agreement>& agreements) {
  std::map<std::string, Agreement> by_key;
  for (const Agreement& node : agreements) {
    if (!node.holds())
      std::cout << text::format("DIFFERS by {:.3g}, {:.3g} allowed: {}\n", node.error, node.allowed, node.node);
    Agreement& total = by_key[node.key];
    total.error = std::max(total.error, node.error);
    total.differing += node.differing;
    total.outputs += node.outputs;
    total.is_recorded |= node.is_recorded;
  }
  for (const auto& [key, total] : by_key) {
    std::cout << text::format("largest error {:.3g}, {} of {} outputs not identical{}: {}\n", total.error,
                              total.differing, total.outputs, total.is_recorded ? " to those recorded" : "", key);
  }
  return std::ranges::all_of(agreements, &Agreement::holds);
}

}  // namespace
}  // namespace qtune

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::invalid_argument(qtune::kUsage);
    if (argc == 4 && argv[2] == std::string_view("--data")) {
      return qtune::print_agreement(qtune::measure_recorded_agreement(argv[1], argv[3])) ? 0 : 1;
    }
    const qtune::ShapeOptions shapes = qtune::parse_shapes({argv + 2, argv + argc});
    qtune::print_extraction(argv[1], shapes);
    return qtune::print_agreement(qtune::measure_agreement(argv[1], shapes)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "check_agreement: " << error.what() << '\n';
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
  }
}
