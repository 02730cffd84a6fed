// The reader of each format.

#ifndef ESPALIER_LIB_DATA_READERS_READERS_H
#define ESPALIER_LIB_DATA_READERS_READERS_H

#include "Record.h"
#include "Text/TextFile.h"

#include "espalier/Data/Read.h"

#include <memory>
#include <optional>
#include <span>

namespace espalier::data {

inline bool isRequired(const FieldDecl &field) {
  return field.arity == FieldDecl::Arity::One && !field.fallback;
}

class Reader {
public:
  Reader() = default;
  Reader(const Reader &) = delete;
  Reader &operator=(const Reader &) = delete;
  virtual ~Reader() = default;

  /// Adds the next example to `record`; nothing at the end. After an InputError
  /// the reader stands past the bad example, so it can be called again.
  virtual std::optional<RawExample> next(Record &record) = 0;
};

std::unique_ptr<Reader> makeBracketReader(std::string_view text, Format format);
std::unique_ptr<Reader> makeConlluReader(std::string_view text);
std::unique_ptr<Reader> makeNewickReader(std::string_view text);
std::unique_ptr<Reader> makeJsonReader(std::string_view text);
/// Any of the four above.
std::unique_ptr<Reader> makeTreeReader(std::string_view text, Format format);

/// These two throw an InputError if the whole cannot be read.
std::unique_ptr<Reader> makeTableReader(const TextFile &textFile,
                                        const Schema &schema,
                                        const Needs &needs, Keys &names);
std::unique_ptr<Reader> makeParentsReader(const std::string &path,
                                          const Schema &schema,
                                          const Needs &needs,
                                          TextFiles &openFiles, Keys &names);

/// Whether one of the first rows names an argument of the model.
bool hasTableHeader(const TextFile &textFile, const Schema &schema);

/// Reads a text, such as a table's cell, that must hold exactly one example.
RawExample readOnlyExample(std::string_view text, Format format,
                           Record &record);

/// A text that holds one JSON value and nothing else.
Ref parseJson(std::string_view text, Record &record);

/// Throws if the text of one example is past the limit.
void checkRecordSize(const char *begin, const char *end);

/// A node of a dependency tree, before it is linked.
struct Dependent {
  Ref node = none;
  std::string_view head; ///< As written: from 1, or 0 for the root.
};

/// Makes each node a child of its head, in order, and returns the root. Throws
/// for a missing head, a cycle, and no root or two.
Ref linkToHeads(std::span<const Dependent> nodes, Record &record);

} // namespace espalier::data

#endif
