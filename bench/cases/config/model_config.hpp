#pragma once

#include "analysis/json/document.hpp"
#include "bench/cases/model.hpp"

namespace headroom {

/// The attention of a Hugging Face `config.json`, still nameless. What is knowingly left out is named in the
/// model's notes. Any other key that may change attention is refused with InputError.
Model read_model_config(const JsonValue& file);

}  // namespace headroom
