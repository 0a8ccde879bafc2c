#pragma once

#include "analysis/json/document.hpp"
#include "bench/cases/model.hpp"

namespace headroom {

/// The attention of a Hugging Face `config.json`, still nameless. Attention that cannot be modelled is
/// refused with InputError, never approximated.
Model read_model_config(const JsonValue& file);

}  // namespace headroom
