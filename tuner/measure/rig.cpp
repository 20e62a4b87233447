#include "tuner/measure/rig.h"

#include <algorithm>
#include <utility>

#include "text/format.h"

namespace qtune {
namespace {

constexpr std::size_t kGuardBytes = 4096;
constexpr std::uint8_t kPoison = 0xa5;
constexpr std::int64_t kCopyAlignment = 256;

bool is_poison(std::span<const std::uint8_t> bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == kPoison; });
}

}  // namespace

std::uint8_t* Rig::Guarded::data() const { return memory.get() + kGuardBytes; }

Rig::Rig(Backend& backend, Plan plan, const Binary& binary, const Workload& workload, Placement placement)
    : backend_(backend),
      plan_(std::move(plan)),
      module_(backend.load(plan_, binary)),
      placement_(placement),
      arguments_{.m = product_of(workload).m},
      out_rows_(rows_of(arguments_.m, product_of(workload).n, workload.out)),
      out_(allocate_guarded("output", out_rows_.bytes())),
      packed_(allocate_guarded("packed weights", plan_.packed_bytes.of(arguments_))),
      workspace_(allocate_guarded("workspace", plan_.workspace_bytes.of(arguments_))) {
  arguments_.out = out_.data() + out_rows_.offset;
  arguments_.packed = packed_.data();
  arguments_.workspace = workspace_.data();
}

Rig::Rows Rig::rows_of(std::int64_t count, std::int64_t length, Type type) const {
  const auto bytes = [&](std::int64_t elements) { return static_cast<std::size_t>(elements * bytes_of(type)); };
  return {static_cast<std::size_t>(count), bytes(length), bytes(placement_.offset), bytes(length + placement_.row_gap)};
}

Rig::Guarded Rig::allocate_guarded(const char* name, std::size_t bytes) {
  Guarded buffer{name, backend_.allocate(bytes + 2 * kGuardBytes), bytes};
  backend_.fill(buffer.memory.get(), kPoison, bytes + 2 * kGuardBytes);
  return buffer;
}

/// An input gets exactly its size, so that reading past it is a fault where the device can tell.
const std::uint8_t* Rig::upload(const std::uint8_t* data, const Rows& rows) {
  Bytes placed(rows.bytes(), kPoison);
  for (std::size_t row = 0; row < rows.count; ++row) {
    std::copy_n(data + row * rows.length, rows.length, &placed[rows.offset + row * rows.stride]);
  }
  const Memory& memory = inputs_.emplace_back(backend_.allocate(placed.size()));
  backend_.upload(memory.get(), placed);
  return memory.get() + rows.offset;
}

template <class Element>
const Element* Rig::upload(const std::vector<Element>& elements) {
  const Rows row = rows_of(1, std::ssize(elements), sizeof(Element) == 1 ? Type::u8 : Type::f32);
  return reinterpret_cast<const Element*>(upload(reinterpret_cast<const std::uint8_t*>(elements.data()), row));
}

void Rig::load(const Problem& problem) {
  problem_ = &problem;
  const auto& [workload, operands, expected] = problem;
  const auto [m, n, k] = product_of(workload);
  const Epilogue& epilogue = workload.epilogue;
  const bool scaled = workload.out != Type::s32;
  backend_.synchronize();
  inputs_.clear();

  // What the workload does not name stays null, as it may for any caller.
  Arguments& to = arguments_;
  to.a = upload(operands.a.data(), rows_of(m, k, workload.a));
  to.w = upload(operands.w);
  if (epilogue.residual) to.residual = upload(operands.residual.data(), rows_of(m, n, *epilogue.residual));
  if (scaled) to.a_scale = upload(std::vector{operands.a_scale});
  if (scaled) to.w_scale = upload(operands.w_scale);
  if (workload.a_zero != ZeroPoint::none) to.a_zero = upload(operands.a_zero);
  if (workload.w_zero != ZeroPoint::none) to.w_zero = upload(operands.w_zero);
  if (epilogue.bias_i32) to.bias_i32 = upload(operands.bias_i32);
  if (epilogue.bias_f32) to.bias_f32 = upload(operands.bias_f32);
  to.a_row_stride = k + placement_.row_gap;
  to.out_row_stride = to.residual_row_stride = n + placement_.row_gap;
  to.w_scale_stride = operands.w_scale.size() > 1 ? 1 : 0;
  to.residual_zero = operands.residual_zero;
  to.out_zero = operands.out_zero;
  to.residual_scale = operands.residual_scale;
  to.out_scale = operands.out_scale;
  to.lo = operands.lo;
  to.hi = operands.hi;

  poison_output();
  module_->launch(plan_.pack, arguments_);
}

void Rig::poison_output() {
  // One bit off the right answer: a fixed byte would be right by chance, and the complement of a NaN may be another.
  Bytes placed(out_rows_.bytes(), kPoison);
  for (std::size_t row = 0; row < out_rows_.count; ++row) {
    const std::span expected(&problem_->expected[row * out_rows_.length], out_rows_.length);
    std::ranges::transform(expected, &placed[out_rows_.offset + row * out_rows_.stride],
                           [](std::uint8_t byte) { return byte ^ 0x40; });
  }
  backend_.upload(out_.data(), placed);
}

void Rig::run() { module_->launch(plan_.run, arguments_); }

std::optional<std::string> Rig::check_guards(const Guarded& buffer) {
  Bytes band(kGuardBytes);
  for (const auto& [side, address] :
       {std::pair{"before", buffer.memory.get()}, {"after", buffer.data() + buffer.bytes}}) {
    backend_.download(band, address);
    if (!is_poison(band)) return text::format("it wrote {} its {}", side, buffer.name);
  }
  return std::nullopt;
}

std::optional<std::string> Rig::verify() {
  for (const Guarded* buffer : {&out_, &packed_, &workspace_}) {
    if (auto breach = check_guards(*buffer)) return breach;
  }
  Bytes placed(out_rows_.bytes());
  backend_.download(placed, out_.data());
  Bytes actual;
  std::span<const std::uint8_t> rest = placed;
  for (std::size_t row = 0; row < out_rows_.count; ++row) {
    const std::size_t gap = row == 0 ? out_rows_.offset : out_rows_.stride - out_rows_.length;
    if (!is_poison(rest.first(gap))) return text::format("it wrote in the gap before row {} of its output", row);
    const auto values = rest.subspan(gap, out_rows_.length);
    actual.insert(actual.end(), values.begin(), values.end());
    rest = rest.subspan(gap + out_rows_.length);
  }
  return find_difference(*problem_, actual);
}

std::optional<std::string> Rig::check(const Problem& problem) {
  load(problem);
  run();
  return verify();
}

Stopwatch Rig::stopwatch(int inferences) {
  const bool prepacked = problem_->workload.constant_weights;
  const auto* const weights = prepacked ? packed_.data() : static_cast<const std::uint8_t*>(arguments_.w);
  const std::size_t bytes = prepacked ? packed_.bytes : problem_->operands.w.size();
  const std::int64_t stride = round_up(static_cast<std::int64_t>(bytes), kCopyAlignment);
  const auto cold_bytes = static_cast<std::int64_t>(2 * backend_.cache_bytes());
  const std::int64_t copies = std::min<std::int64_t>(inferences, ceil_div(cold_bytes, stride));
  const std::int64_t filler_bytes = cold_bytes - copies * stride;

  const Memory arena = backend_.allocate(std::max(cold_bytes, copies * stride));
  std::vector<Arguments> turns(copies, arguments_);
  for (std::int64_t copy = 0; copy < copies; ++copy) {
    std::uint8_t* const address = arena.get() + copy * stride;
    backend_.copy(address, weights, bytes);
    if (prepacked) turns[copy].packed = address;
    if (!prepacked) turns[copy].w = address;
  }
  const auto evict = [=, this] {
    if (filler_bytes > 0) backend_.fill(arena.get() + copies * stride, 0, filler_bytes);
  };
  const auto work = [=, this] {
    for (int inference = 0; inference < inferences; ++inference) module_->launch(plan_.run, turns[inference % copies]);
  };
  return [total_us = backend_.stopwatch(evict, work), inferences] { return total_us() / inferences; };
}

}  // namespace qtune
