#pragma once

// A stack in a few words.

#include "profiles/call_stack.hpp"

namespace headroom {

/// The innermost frame of the user's own code: "train.py:12 in step". Where an installed package such as a
/// model library stands between that and the framework, its innermost frame comes first:
/// "modeling_llama.py:210 in forward, from train.py:12 in step". Empty for an empty stack.
std::string call_site(const CallStack& stack);

}  // namespace headroom
