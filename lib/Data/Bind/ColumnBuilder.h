// Converts attributes to the types of fields, and stores them in pools.

#ifndef ESPALIER_LIB_DATA_BIND_COLUMNBUILDER_H
#define ESPALIER_LIB_DATA_BIND_COLUMNBUILDER_H

#include "Attachments.h"
#include "espalier/Data/WordLog.h"

#include <array>
#include <unordered_map>

namespace espalier::data {

/// Builds the pool of one column. Each function that adds a value returns its
/// entry.
class ColumnBuilder {
public:
  ColumnBuilder(const ValueType &type, Precision precision, WordLog &words);

  /// Throws an InputError if the value does not convert.
  int32_t add(const FieldDecl &field, Attribute value) {
    if (openVocabulary >= 0 && value->isText())
      return 1 + words.add(openVocabulary, value->text, /*bound=*/true);
    // Most labels are one digit.
    int32_t entry = value->text.size() == 1
                        ? digits[static_cast<unsigned char>(value->text[0])]
                        : 0;
    return entry != 0 ? entry : convert(field, value);
  }
  /// For a value that many nodes may have, which is stored once.
  int32_t addAttached(const FieldDecl &field, Attribute value);
  int32_t addFallback(const FieldDecl &field);

  /// Moves the pool into the column. A vocabulary's entries are provisional
  /// until here, where `numbers` gives the number of each text that was seen.
  void finish(Column &column, const std::vector<std::vector<int64_t>> &numbers);

  /// The first NaN or infinity, for a warning.
  std::optional<InputError> nonFinite;

private:
  int32_t convert(const FieldDecl &field, Attribute value);
  int32_t addWord(const FieldDecl &field, Attribute value);
  int32_t addInteger(int64_t number);
  int32_t appendInteger(int64_t number);
  int32_t addReals();
  void numberWords(Column &column, const std::vector<int64_t> &byText);
  int64_t toInteger(const FieldDecl &field, Attribute value) const;
  void collectReal(const FieldDecl &field, Attribute value);
  void collectArray(const FieldDecl &field, Attribute value, size_t axis);
  void collectText(const FieldDecl &field, Attribute value);
  void collectSequence(const FieldDecl &field, Attribute value);
  [[noreturn]] void refuse(const FieldDecl &field, Attribute value,
                           std::string_view expected) const;

  const ValueType &type;
  Precision precision;
  WordLog &words;
  int openVocabulary = -1; ///< The type, if it takes any text.
  size_t entryBytes;
  std::vector<std::byte> bytes;
  std::vector<double> reals; ///< The value that is being converted.
  std::unordered_map<int64_t, int32_t> integers;
  std::unordered_map<Ref, int32_t> attached;
  std::array<int32_t, 256> digits{}; ///< By character.
  bool hasFallback = false;
};

} // namespace espalier::data

#endif
