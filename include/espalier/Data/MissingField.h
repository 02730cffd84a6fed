// The error of a read that may succeed if it needs one field less.

#ifndef ESPALIER_DATA_MISSINGFIELD_H
#define ESPALIER_DATA_MISSINGFIELD_H

#include "espalier/Model/Schema.h"
#include "espalier/Support/Error.h"

namespace espalier {

class MissingField : public Error {
public:
  MissingField(const std::string &diagnostic, const FieldDecl &field)
      : Error(diagnostic), field(&field) {}

  const FieldDecl *field; ///< A data field, or a tree of the example.
};

} // namespace espalier

#endif
