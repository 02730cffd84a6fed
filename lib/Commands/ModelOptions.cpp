// Checks the options that a model's source gives, and finds their lines.

#include "ModelOptions.h"

#include "espalier/Support/Diagnostic.h"

#include <cctype>
#include <filesystem>
#include <fstream>

namespace espalier::commands {
namespace {

using Words = std::vector<std::string>;

bool isInWord(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_';
}

/// Reports a fault at the word `key`, where it first follows the words
/// `opener`. A schema has no places, since it may come from a cache or a
/// binary.
[[noreturn]] void refuse(const std::string &path, const Words &opener,
                         const std::string &key, const InvalidOption &fault) {
  std::error_code ignored;
  std::ifstream file;
  if (std::filesystem::is_regular_file(path, ignored))
    file.open(path);
  size_t matched = 0;
  std::string line;
  for (int64_t number = 1; std::getline(file, line); ++number) {
    for (size_t at = 0; at < line.size() && line[at] != '#';) {
      size_t end = at;
      while (end < line.size() && isInWord(line[end]))
        ++end;
      std::string_view word = std::string_view(line).substr(at, end - at);
      if (matched == opener.size() && word == key)
        throw Error(diagnostic(path, number, line, at, fault.what()));
      if (matched < opener.size() && !word.empty())
        matched = word == opener[matched] ? matched + 1 : word == opener[0];
      at = std::max(end, at + 1);
    }
  }
  throw fault;
}

} // namespace

void checkModelOptions(const Schema &schema, const Invocation &invocation) {
  for (const auto &option : schema.defaults) {
    try {
      makeSettings(invocation, {option});
    } catch (const InvalidOption &fault) {
      refuse(invocation.model, {"defaults"}, option.first, fault);
    }
  }
  for (const ParameterDecl &parameter : schema.parameters) {
    for (const auto &option : parameter.options) {
      try {
        OptimizerOptions().overriddenBy(
            {.name = parameter.name, .options = {option}});
      } catch (const InvalidOption &fault) {
        refuse(invocation.model,
               {parameter.frozen ? "frozen" : "param", parameter.name},
               option.first, fault);
      }
    }
  }
}

} // namespace espalier::commands
