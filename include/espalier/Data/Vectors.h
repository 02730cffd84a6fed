// The files of `--vocab` and `--vectors`.

#ifndef ESPALIER_DATA_VECTORS_H
#define ESPALIER_DATA_VECTORS_H

#include "espalier/Data/Vocabulary.h"
#include "espalier/Model/Schema.h"

#include <cstdint>
#include <string>

namespace espalier {

/// Settles an open or sized vocabulary with a file's texts, one to a line.
/// `encoding` is as in ReadOptions.
void readVocabularyFile(const std::string &path, Vocabulary &vocabulary,
                        const std::string &encoding = "");

struct VectorCoverage {
  int64_t found = 0;   ///< Texts of the vocabulary that the file has.
  int64_t texts = 0;   ///< Texts of the vocabulary; neither counts "<unk>".
  int64_t vectors = 0; ///< Vectors in the file.
};

/// Copies GloVe or word2vec text into `table`: row-major, `vocabulary.size()`
/// rows of `width` reals of `precision`. Other rows keep their values. The
/// vocabulary must be settled.
VectorCoverage readVectors(const std::string &path,
                           const Vocabulary &vocabulary, int64_t width,
                           Precision precision, void *table);

} // namespace espalier

#endif
