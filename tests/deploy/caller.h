#pragma once

#include <bit>
#include <qtune/qtune.hpp>

#include "deploy/launcher/members.h"
#include "runtime/backend.h"
#include "tasks/key.h"
#include "tuner/measure/problem.h"

namespace qtune::test {

inline qtune_operands sized_as(Sizes sizes) {
  return {sizeof(qtune_operands), sizes["batch"], sizes["heads"], sizes["m"], sizes["n"], sizes["k"]};
}

/// A problem in a device's memory, as a caller of the library would hold it.
class Caller {
 public:
  Caller(Backend& backend, const api::Plan& plan, const std::string& key, const Sizes& sizes, std::uint64_t seed = 5)
      : backend_(backend), problem_(make_problem(resized(parse_key(key), sizes), seed)), given_(problem_.workload) {
    for (const Operand& operand : operands_of(problem_.workload)) {
      const Bytes bytes = operand.role == Role::output ? Bytes(problem_.expected.size(), 0x55)
                                                       : problem_.operands.bytes(std::string(operand.name));
      given_.set(operand, operand.role == Role::scalar ? bytes.data() : upload(bytes));
    }
    operands = std::bit_cast<qtune_operands>(given_.all);
    operands.packed = upload(Bytes(plan.info().packed_bytes, 0x55));
    operands.workspace = upload(Bytes(plan.workspace_bytes(operands), 0x55));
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

  qtune_operands operands{};

 private:
  Backend& backend_;
  Problem problem_;
  GivenOperands given_;
  std::vector<Memory> memory_;
};

}  // namespace qtune::test
