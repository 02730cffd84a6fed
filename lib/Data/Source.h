// The text of a file as the readers see it, and errors that point into it.

#ifndef ESPALIER_LIB_DATA_SOURCE_H
#define ESPALIER_LIB_DATA_SOURCE_H

#include "Strings.h"
#include "espalier/Support/Diagnostic.h"

#include <cstdint>
#include <deque>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace espalier {
struct FieldDecl;
} // namespace espalier

namespace espalier::data {

/// Something wrong at a place in a source. Finding the line takes time, so it
/// becomes a diagnostic only if it is reported.
struct Fault : std::exception {
  Fault(const char *place, std::string message)
      : place(place), message(std::move(message)) {}
  const char *what() const noexcept override { return message.c_str(); }

  const char *place;
  std::string message;
  std::vector<std::string> notes;
  /// Whether the rest of the file is lost too, so that nothing can be skipped.
  bool fatal = false;
  /// Whether the text breaks the rules of a bracket format, whatever the model.
  bool malformed = false;
  /// The field, if all that is wrong is that it has no value.
  const FieldDecl *missing = nullptr;
};

template <typename... Pieces>
[[noreturn, gnu::noinline]] void fail(const char *place,
                                      const Pieces &...pieces) {
  throw Fault(place, concat(pieces...));
}

template <typename... Pieces>
[[noreturn]] void failForLackOf(const FieldDecl &field, const char *place,
                                const Pieces &...pieces) {
  Fault fault(place, concat(pieces...));
  fault.missing = &field;
  throw Fault(fault);
}

/// Throws a Fault that `--skip-invalid` does not excuse.
[[noreturn]] void failFatally(const char *place, std::string message);

/// Throws the Error `file: error: message`.
[[noreturn]] void failInFile(std::string_view file, std::string_view message);

/// UTF-8 with LF line ends and no byte-order mark, however it was saved.
struct Source {
  std::string name;
  std::string text;
};

/// The sources that are open, so that a pointer is enough to name a place.
class Sources {
public:
  explicit Sources(std::vector<std::string> &warnings) : warnings(warnings) {}

  const Source &open(const std::string &path);
  const Source &add(std::string name, std::string bytes);
  size_t size() const { return sources.size(); }
  const Source &operator[](size_t index) const { return sources[index]; }
  /// Closes all but the first `count`.
  void keep(size_t count) { sources.resize(count); }

  std::string describe(const Fault &fault,
                       std::string_view severity = "error") const;
  void warn(std::string_view file, std::string_view message);

private:
  std::deque<Source> sources;
  std::vector<std::string> &warnings;
};

bool isGzip(std::string_view bytes);
std::string gunzip(std::string_view bytes, const std::string &name);

} // namespace espalier::data

#endif
