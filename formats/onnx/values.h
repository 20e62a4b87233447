// What the files that call ONNX Runtime share. evaluate.cpp defines it.
#pragma once

#include <core/session/onnxruntime_cxx_api.h>

#include "formats/onnx/model.h"

namespace qtune::importer {

/// Silent, and able to find the model's external data.
Ort::SessionOptions options_for(const Model& model);

Ort::Session open_session(const std::string& bytes, const Ort::SessionOptions& options);

/// ONNX Runtime's message, without the file and the signature of the C++ function in which it arose.
std::string complaint_of(const Ort::Exception& error);

/// The value points into the array, which ONNX Runtime only reads.
Ort::Value borrow(const Array& array);

/// Of a tensor. Strings are left out.
Array copy_of(const Ort::Value& value);

}  // namespace qtune::importer
