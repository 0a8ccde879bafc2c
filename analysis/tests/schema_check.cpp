#include "analysis/tests/schema_check.hpp"

#include <fstream>

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

namespace headroom {
namespace {

using Adapter = valijson::adapters::NlohmannJsonAdapter;

void close_objects(nlohmann::json& schema) {
  if (!schema.is_structured()) return;
  for (nlohmann::json& child : schema) close_objects(child);
  if (schema.contains("type") && schema.contains("properties")) schema.emplace("additionalProperties", false);
}

}  // namespace

bool can_check_schema() { return true; }

std::string schema_faults(const std::string& text) {
  auto source = nlohmann::json::parse(std::ifstream(RESULT_SCHEMA));
  close_objects(source);
  valijson::Schema schema;
  valijson::SchemaParser().populateSchema(Adapter(source), schema);

  const auto file = nlohmann::json::parse(text);
  valijson::ValidationResults errors;
  std::string faults;
  if (valijson::Validator().validate(schema, Adapter(file), &errors)) return faults;
  for (const valijson::ValidationResults::Error& error : errors) {
    for (const std::string& step : error.context) faults += step;
    faults += ": " + error.description + "\n";
  }
  return faults;
}

}  // namespace headroom
