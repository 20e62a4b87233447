#pragma once

#include <qtune/qtune.hpp>

#include "deploy/library/sizes.h"
#include "runtime/backend.h"
#include "tasks/key.h"
#include "tuner/measure/problem.h"

namespace qtune::test {

inline qtune_operands sized_as(const Arguments& sizes) {
  return {sizeof(qtune_operands), sizes.batch, sizes.heads, sizes.m, sizes.n, sizes.k};
}

/// A problem in a device's memory, as a caller of the library would hold it.
class Caller {
 public:
  Caller(Backend& backend, const api::Plan& plan, const std::string& key, const Arguments& sizes,
         std::uint64_t seed = 5)
      : operands(sized_as(sizes)), backend_(backend), problem_(make_problem(resized(parse_key(key), sizes), seed)) {
    const Operands& from = problem_.operands;
    operands.a = upload(from.a);
    operands.w = upload(from.w);
    operands.residual = upload(from.residual);
    operands.out = upload(Bytes(problem_.expected.size(), 0x55));
    operands.packed = upload(Bytes(plan.info().packed_bytes, 0x55));
    operands.workspace = upload(Bytes(plan.workspace_bytes(operands), 0x55));
    operands.a_scale = upload(std::vector{from.a_scale});
    operands.a_zero = upload(from.a_zero);
    operands.w_scale = upload(from.w_scale);
    operands.w_zero = upload(from.w_zero);
    operands.bias_i32 = upload(from.bias_i32);
    operands.bias_f32 = upload(from.bias_f32);
    operands.w_scale_per_channel = from.w_scale.size() > 1 ? 1 : 0;
    operands.residual_zero = from.residual_zero;
    operands.out_zero = from.out_zero;
    operands.residual_scale = from.residual_scale;
    operands.out_scale = from.out_scale;
    operands.lo = from.lo;
    operands.hi = from.hi;
  }

  template <class Element>
  Element* upload(const std::vector<Element>& elements) {
    if (elements.empty()) return nullptr;
    const std::span bytes(reinterpret_cast<const std::uint8_t*>(elements.data()), elements.size() * sizeof(Element));
    backend_.upload(memory_.emplace_back(backend_.allocate(bytes.size())).get(), bytes);
    return reinterpret_cast<Element*>(memory_.back().get());
  }

  const Problem& problem() const { return problem_; }

  std::optional<std::string> difference() {
    Bytes actual(problem_.expected.size());
    backend_.download(actual, static_cast<const std::uint8_t*>(operands.out));
    return find_difference(problem_, actual);
  }

  qtune_operands operands;

 private:
  Backend& backend_;
  Problem problem_;
  std::vector<Memory> memory_;
};

}  // namespace qtune::test
