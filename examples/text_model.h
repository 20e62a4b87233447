// Writes a model that is given in ONNX's text syntax, and invents its weights.
#pragma once

#include <filesystem>
#include <string>

namespace qtune {

/// A tensor that the graph declares between < and > with a shape and no value, and that no node writes, becomes an
/// initializer of random values. They depend on the tensor's name alone, and are the same on every machine:
///
///   int8, uint8                        the whole range
///   int32                              -4096 to 4095
///   float, named "...scale"            2^-11 to 2^-10, which suits a sum of about a thousand products
///   float                              -0.5 to 0.5
///
/// Throws std::runtime_error.
void write_text_model(const std::string& text, const std::filesystem::path& path);

}  // namespace qtune
