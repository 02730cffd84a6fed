// Chooses among the three bracket formats by trying each against the model.

#include "Dialects.h"

#include <limits>
#include <tuple>

namespace espalier::data {
namespace {

/// Where nothing fits, the format that got furthest gives the most useful
/// error; well-formed ptb is seldom anything else.
auto rankOf(Format format, const Trial &trial) {
  bool wellFormedPtb = format == Format::Ptb &&
                       !(trial.firstFault && trial.firstFault->malformed);
  return std::tuple(trial.fitted, wellFormedPtb,
                    trial.nodesFitted + trial.nodesFailed);
}

} // namespace

Choice chooseDialect(const std::function<Trial(Format, int64_t)> &attempt,
                     int64_t sample, std::string_view flag) {
  Trial ptb = attempt(Format::Ptb, sample);
  if (ptb.failed == 0)
    return {};
  Trial sexp = attempt(Format::Sexp, sample);
  Trial parens = attempt(Format::Parens, sample);

  // Bare words, which have a node each, read the same either way.
  if (sexp.fitted == parens.fitted && sexp.fitted > ptb.fitted) {
    constexpr int64_t everything = std::numeric_limits<int64_t>::max();
    if (!sexp.reachedEnd && sample != everything)
      return chooseDialect(attempt, everything, flag);
    if (parens.nodesFitted > parens.fitted) {
      Fault fault(sexp.firstPlace,
                  concat("these brackets fit the model both as sexp, where a "
                         "list's first word is its label, and as parens, where "
                         "it is a leaf; choose with ",
                         flag));
      if (!ptb.firstFault->malformed || ptb.fitted > 0)
        fault.notes.push_back("as ptb they do not: " + ptb.firstFault->message);
      throw Fault(fault);
    }
  }

  Choice choice;
  const Trial *best = &ptb;
  const auto others = {std::pair(Format::Sexp, &sexp),
                       std::pair(Format::Parens, &parens)};
  for (auto [format, trial] : others) {
    if (rankOf(format, *trial) > rankOf(choice.format, *best)) {
      choice.format = format;
      best = trial;
    }
  }
  if (choice.format != Format::Ptb && best->firstFault &&
      best->firstFault->message != ptb.firstFault->message)
    choice.notes.push_back(concat("the brackets are read as ",
                                  nameOf(choice.format), ", which fits best; ",
                                  flag, " chooses another format"));
  // One slip in a treebank must not change its format unnoticed.
  if (choice.format != Format::Ptb &&
      (ptb.malformed == 0 || ptb.fitted > 4 * ptb.failed)) {
    choice.warning = ptb.firstFault;
    choice.warning->notes.push_back(
        concat("but for this the brackets would be ptb; they are read as ",
               nameOf(choice.format), ", unless ", flag, " says otherwise"));
  }
  return choice;
}

} // namespace espalier::data
