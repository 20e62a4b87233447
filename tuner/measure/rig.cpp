#include "tuner/measure/rig.h"

#include <algorithm>
#include <utility>

#include "base/format.h"

namespace qtune {
namespace {

constexpr std::size_t kGuardBytes = 4096;

constexpr std::int64_t kCopyAlignment = 256;

std::int64_t cold_bytes(const Backend& backend) { return static_cast<std::int64_t>(2 * backend.cache_bytes()); }

Arguments sizes_of(const Workload& workload) {
  const Runs out = dimensions_of(workload).out;
  const auto [m, n, k] = product_of(workload);
  return {.batch = out.batch, .heads = out.heads, .m = m, .n = n, .k = k};
}

}  // namespace

std::function<void()> cache_evictor(Backend& backend, std::int64_t weight_bytes) {
  const std::int64_t filler_bytes = cold_bytes(backend) - weight_bytes;
  if (filler_bytes <= 0) return [] {};
  return [&backend, filler = backend.allocate(filler_bytes), filler_bytes] {
    backend.fill(filler.get(), 0, filler_bytes);
  };
}

std::uint8_t* Rig::Guarded::data() const { return memory.get() + kGuardBytes; }

Rig::Rig(Backend& backend, Plan plan, const Binary& binary, const Workload& workload, Placement placement)
    : backend_(backend),
      plan_(std::move(plan)),
      module_(backend.load(plan_, binary)),
      placement_(placement),
      arguments_(sizes_of(workload)),
      out_tensor_(dimensions_of(workload).out, workload.out, placement),
      out_(allocate_guarded("output", out_tensor_.bytes())),
      packed_(allocate_guarded("packed weights", plan_.packed_bytes.of(arguments_))),
      workspace_(allocate_guarded("workspace", plan_.workspace_bytes.of(arguments_))) {
  arguments_.out = out_.data() + out_tensor_.offset_bytes();
  arguments_.out_stride = out_tensor_.strides();
  arguments_.packed = packed_.data();
  arguments_.workspace = workspace_.data();
}

Rig::Guarded Rig::allocate_guarded(const char* name, std::size_t bytes) {
  Guarded buffer{name, backend_.allocate(bytes + 2 * kGuardBytes), bytes};
  backend_.fill(buffer.memory.get(), kPoison, bytes + 2 * kGuardBytes);
  return buffer;
}

/// An input gets exactly its size, so that reading past it is a fault where the device can tell.
const std::uint8_t* Rig::upload(const std::uint8_t* data, const PlacedTensor& tensor) {
  const Bytes placed = tensor.spread(data);
  const Memory& memory = inputs_.emplace_back(backend_.allocate(placed.size()));
  backend_.upload(memory.get(), placed);
  return memory.get() + tensor.offset_bytes();
}

template <class Element>
const Element* Rig::upload(const std::vector<Element>& elements) {
  const PlacedTensor row({.length = std::ssize(elements)}, sizeof(Element) == 1 ? Type::u8 : Type::f32, placement_);
  return reinterpret_cast<const Element*>(upload(reinterpret_cast<const std::uint8_t*>(elements.data()), row));
}

void Rig::load(const Problem& problem) {
  problem_ = &problem;
  const auto& [workload, operands, expected] = problem;
  const Dimensions dimensions = dimensions_of(workload);
  const Epilogue& epilogue = workload.epilogue;
  const bool scaled = workload.out != Type::s32;
  backend_.synchronize();
  inputs_.clear();

  // What the workload does not name stays null, as it may for any caller.
  Arguments& to = arguments_;
  const auto place = [&](const Bytes& elements, const Runs& runs, Type type, Strides& strides) {
    const PlacedTensor tensor(runs, type, placement_);
    strides = tensor.strides();
    return upload(elements.data(), tensor);
  };
  to.a = place(operands.a, dimensions.a, workload.a, to.a_stride);
  to.w = place(operands.w, dimensions.w, workload.w, to.w_stride);
  if (epilogue.residual) to.residual = place(operands.residual, dimensions.out, *epilogue.residual, to.residual_stride);
  if (scaled) to.a_scale = upload(std::vector{operands.a_scale});
  if (scaled) to.w_scale = upload(operands.w_scale);
  if (workload.a_zero != ZeroPoint::none) to.a_zero = upload(operands.a_zero);
  if (workload.w_zero != ZeroPoint::none) to.w_zero = upload(operands.w_zero);
  if (epilogue.bias_i32) to.bias_i32 = upload(operands.bias_i32);
  if (epilogue.bias_f32) to.bias_f32 = upload(operands.bias_f32);
  to.w_scale_stride = operands.w_scale.size() > 1 ? 1 : 0;
  to.residual_zero = operands.residual_zero;
  to.out_zero = operands.out_zero;
  to.residual_scale = operands.residual_scale;
  to.out_scale = operands.out_scale;
  to.lo = operands.lo;
  to.hi = operands.hi;

  poison_output();
  disturb_workspace();
  module_->launch(plan_.pack, arguments_);
}

/// Between two runs, anything may write to a workspace. Contents that are nearly what the kernel left there are the
/// ones that it is likeliest to take for its own.
void Rig::disturb_workspace() {
  if (workspace_.bytes == 0) return;
  Bytes contents(workspace_.bytes);
  backend_.download(contents, workspace_.data());
  for (std::size_t word = 0; word < contents.size(); word += sizeof(std::uint64_t)) ++contents[word];
  backend_.upload(workspace_.data(), contents);
}

void Rig::poison_output() {
  // One bit off the right answer: a fixed byte would be right by chance, and the complement of a NaN may be another.
  Bytes wrong = problem_->expected;
  for (std::uint8_t& byte : wrong) byte ^= 0x40;

  // Lanes that only fill up a block of channels start out as they must end.
  const Image image = output_image(problem_->workload);
  const int size = bytes_of(problem_->workload.out);
  for (std::int64_t index = 0; image.channels % image.block != 0 && index < std::ssize(wrong) / size; ++index) {
    if (image.channel_at(index) >= image.channels) std::fill_n(&wrong[index * size], size, 0);
  }
  backend_.upload(out_.data(), out_tensor_.spread(wrong.data()));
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
  Bytes placed(out_tensor_.bytes());
  backend_.download(placed, out_.data());
  const std::optional<Bytes> actual = out_tensor_.gather(std::move(placed));
  return actual ? find_difference(*problem_, *actual) : "it wrote in a gap of its output";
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
  const std::int64_t copies = std::min<std::int64_t>(inferences, ceil_div(cold_bytes(backend_), stride));

  const Memory arena = backend_.allocate(copies * stride);
  std::vector<Arguments> turns(copies, arguments_);
  for (std::int64_t copy = 0; copy < copies; ++copy) {
    std::uint8_t* const address = arena.get() + copy * stride;
    backend_.copy(address, weights, bytes);
    if (prepacked) turns[copy].packed = address;
    if (!prepacked) turns[copy].w = address;
  }
  const auto work = [=, this] {
    for (int inference = 0; inference < inferences; ++inference) module_->launch(plan_.run, turns[inference % copies]);
  };
  const Stopwatch total_us = backend_.stopwatch(cache_evictor(backend_, copies * stride), work);
  return
      [total_us, arena, inferences] { return total_us() / inferences; };  // the work holds bare addresses in the arena
}

}  // namespace qtune
