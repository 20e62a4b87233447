#include "graph/node.h"

#include <cmath>
#include <utility>

namespace qtune {
namespace {

const std::string kLeftOut;

/// Null if the node lacks the attribute, or has one of another type.
template <class Value>
const Value* find_attribute(const Node& node, const std::string& key) {
  const auto entry = node.attributes.find(key);
  return entry == node.attributes.end() ? nullptr : std::get_if<Value>(&entry->second);
}

}  // namespace

bool Constant::is_loaded() const {
  const int width = bytes_of(array.element);
  return width != 0 && std::ssize(array.bytes) / width == elements_of(array.shape);
}

SharedConstant share(Array array) { return std::make_shared<const Constant>(Constant{std::move(array)}); }

const std::string& Node::input(std::size_t position) const {
  return position < inputs.size() ? inputs[position] : kLeftOut;
}

const std::string& Node::output() const { return outputs.empty() ? kLeftOut : outputs.front(); }

std::string Node::op_type() const { return op.substr(qualified_op(domain, "").size()); }

std::string Node::label() const { return name.empty() ? op_type() + ":" + output() : name; }

double Node::attribute(const std::string& key, double fallback) const {
  if (const auto* const integer = find_attribute<std::int64_t>(*this, key)) return static_cast<double>(*integer);
  if (const auto* const real = find_attribute<float>(*this, key)) return *real;
  const auto* const tensor = find_attribute<SharedConstant>(*this, key);
  if (tensor == nullptr) return fallback;
  const std::vector<double> values = values_of((*tensor)->array);
  return values.size() == 1 ? values.front() : std::nan("");
}

Extents Node::list(const std::string& key) const {
  const auto* const integers = find_attribute<Extents>(*this, key);
  return integers == nullptr ? Extents() : *integers;
}

std::string Node::word(const std::string& key) const {
  const auto* const text = find_attribute<std::string>(*this, key);
  return text == nullptr ? "" : *text;
}

AttributeMap Node::attributes_among(std::initializer_list<const char*> keys) const {
  AttributeMap chosen;
  for (const char* key : keys) {
    if (const auto entry = attributes.find(key); entry != attributes.end()) chosen.insert(*entry);
  }
  return chosen;
}

std::string qualified_op(const std::string& domain, const std::string& op_type) {
  return domain.empty() || domain == kMicrosoft ? op_type : domain + "." + op_type;
}

bool only_reshapes(const Node& node) {
  const std::string& op = node.op;
  return op == "Identity" || op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze";
}

}  // namespace qtune
