headroom_library(headroom_plan
  SOURCES plan/arithmetic.cpp plan/decode_plan.cpp plan/fmha_plan.cpp plan/kernel_table.cpp plan/problem.cpp
          plan/split_policy.cpp plan/tensor_sizes.cpp plan/text.cpp plan/workspace_layout.cpp
  PUBLIC fmt::fmt)
