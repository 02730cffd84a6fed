// Gives a row to each distinct value that a discrete field has in a batch.

#ifndef ESPALIER_RUNTIME_KEYROWS_H
#define ESPALIER_RUNTIME_KEYROWS_H

#include "espalier/Data/Dataset.h"
#include "espalier/Model/Module.h"

namespace espalier {

/// Takes time linear in the nodes, and allocates only to grow.
class KeyRows {
public:
  /// Fills the `keys` of a frame whose nodes are laid out, and whose `spread`
  /// is as it will be for both passes. They last until the next call.
  void list(const Schema &schema, const Program &program, const Dataset &data,
            abi::Frame &frame);

private:
  struct Table {
    std::vector<int32_t> ofNode;
    std::vector<int64_t> value;
  };
  struct Tally {
    int32_t leaves = 0, repeat = -1;
  };

  static void findCopies(const abi::Frame &frame, Table &table);
  void findValues(const Column &column, const abi::Frame &frame, Table &table);
  void findRepeats(const RepeatsDecl &decl, int64_t numSlots,
                   const Column &column, const abi::Frame &frame, Table &table);

  // As `abi::Frame::keys`.
  std::vector<Table> tables;
  std::vector<abi::Keys> keys;
  std::vector<int32_t> buckets, leaves;
  std::vector<Tally> tallies; ///< By a column's key.
};

} // namespace espalier

#endif
