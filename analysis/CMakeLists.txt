headroom_library(headroom_analysis
  SOURCES
    text/escape.cpp text/names.cpp text/quantity.cpp text/text_file.cpp
    json/document.cpp
    result/output_file.cpp result/result.cpp result/write.cpp
  PUBLIC headroom_profiles nlohmann_json::nlohmann_json)
