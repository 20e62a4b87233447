// Einsum, as sums, transpositions and products of matrices.
#include <algorithm>
#include <ranges>

#include "graph/whole/nodes/site.h"

namespace qtune::whole {
namespace {

/// A tensor with a label for each axis.
struct Term {
  Ref tensor;
  std::string labels;
};

/// Stand for the axes of "...", and are counted from the back.
const std::string kEllipsisLabels = "0123456789";

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

std::string filtered(std::string labels, const std::string& others, bool are_kept) {
  std::erase_if(labels, [&](char label) { return has(others, label) != are_kept; });
  return labels;
}
std::string among(const std::string& labels, const std::string& others) { return filtered(labels, others, true); }
std::string without(const std::string& labels, const std::string& others) { return filtered(labels, others, false); }

Extents axes_of(const Term& term, const std::string& labels) {
  Extents axes;
  for (const char label : labels) axes.push_back(static_cast<std::int64_t>(term.labels.find(label)));
  return axes;
}

Extents shape_of(const Term& term, const std::string& labels) {
  Extents shape;
  for (const std::int64_t axis : axes_of(term, labels)) shape.push_back(term.tensor->shape.at(axis));
  return shape;
}

/// An axis of one element gets no label, so that it broadcasts.
Term term_of(Ref tensor, std::string labels) {
  if (const std::size_t dots = labels.find("..."); dots != std::string::npos) {
    labels.replace(dots, 3, kEllipsisLabels.substr(kEllipsisLabels.size() - (tensor->rank() + 3 - labels.size())));
  }
  if (labels.size() != tensor->rank()) throw NotCovered("its equation does not fit its inputs");
  Extents shape;
  std::string kept;
  for (std::size_t axis = 0; axis < labels.size(); ++axis) {
    if (tensor->shape[axis] == 1) continue;
    if (has(kept, labels[axis])) throw NotCovered("it takes a diagonal");
    kept += labels[axis];
    shape.push_back(tensor->shape[axis]);
  }
  return {reshape(tensor, shape), kept};
}

/// Sums over the axes that are not wanted.
Term summed(const Term& term, const std::string& wanted) {
  const std::string kept = among(term.labels, wanted);
  return {reshape(reduce(Op::sum, term.tensor, axes_of(term, without(term.labels, wanted))), shape_of(term, kept)),
          kept};
}

/// Each axis that is not wanted belongs to both terms.
Term multiplied(const Term& a, const Term& b, const std::string& wanted) {
  const std::string batch = among(among(a.labels, b.labels), wanted);
  const std::string inner = without(a.labels, wanted);
  const std::string rows = without(a.labels, b.labels);
  const std::string columns = without(b.labels, a.labels);
  const auto matrices = [&](const Term& term, const std::string& first, const std::string& second) {
    Extents shape = shape_of(term, batch);
    shape.insert(shape.end(), {elements_of(shape_of(term, first)), elements_of(shape_of(term, second))});
    return reshape(transpose(term.tensor, axes_of(term, batch + first + second)), shape);
  };
  const Ref left = matrices(a, rows, inner);
  const Ref right = matrices(b, inner, columns);
  Extents shape = shape_of(a, batch + rows);
  std::ranges::copy(shape_of(b, columns), std::back_inserter(shape));
  return {reshape(inner.empty() ? mul(left, right) : matmul(left, right), shape), batch + rows + columns};
}

/// Without an arrow, the result has "..." and then the letters that occur once, in alphabetical order.
std::string result_labels(const std::string& equation) {
  if (const std::size_t arrow = equation.find("->"); arrow != std::string::npos) {
    std::string labels = equation.substr(arrow + 2);
    const std::size_t dots = labels.find("...");
    return dots == std::string::npos ? labels : labels.replace(dots, 3, kEllipsisLabels);
  }
  std::string letters = without(equation, ".,");
  std::erase_if(letters, [&](char letter) { return std::ranges::count(equation, letter) != 1; });
  std::ranges::sort(letters);
  return kEllipsisLabels + letters;
}

}  // namespace

Results einsum(const NodeSite& site) {
  const std::string equation = without(site.node.word("equation"), " ");
  const std::string operands = equation.substr(0, equation.find("->"));
  std::vector<Term> terms;
  for (const auto labels : std::views::split(operands, ',')) {
    terms.push_back(term_of(site.input(terms.size()), {labels.begin(), labels.end()}));
  }
  if (terms.empty()) return {site.input(0)};
  const std::string result = result_labels(equation);
  Term total = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string wanted = result;
    for (const Term& later : terms | std::views::drop(i + 1)) wanted += later.labels;
    total = multiplied(summed(total, wanted + terms[i].labels), summed(terms[i], wanted + total.labels), wanted);
  }
  total = summed(total, result);
  return {transpose(total.tensor, axes_of(total, among(result, total.labels)))};
}

}  // namespace qtune::whole
