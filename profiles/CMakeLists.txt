headroom_library(headroom_profiles
  SOURCES diagnosis.cpp gpus.cpp
  PUBLIC headroom_plan
  PRIVATE nlohmann_json::nlohmann_json)
file(GLOB gpus CONFIGURE_DEPENDS gpus/*.json)
headroom_embed(headroom_profiles gpu_files ${gpus})
